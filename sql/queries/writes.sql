-- name: settings
select count(set_config(name, value, true)) from unnest(:names::text[], :values::text[]) s (name, value)

-- name: prepare
select ({settings}), ({paused}) as paused, ({any_rechecks}) as any_rechecks, exists (
    select from pg_class c
    where c.oid = any (:table::text::regclass::oid || array(select relid::oid from pg_partition_tree(:table::text::regclass)))
        and (c.relhasrules or exists (
            select from pg_trigger
            where tgrelid = c.oid and not tgisinternal and tgenabled <> 'D'
                and not starts_with(tgname, 'scanner_watch_')
        ))
) as doubted

-- name: lock
select array(
    select {key_text} from {table} where {table_rows} and {exactly}
    for {strength} skip locked
)

-- name: lock_window
-- The keys go back to the server as they came, in one text.
select ({lock})::text

-- name: not_unlocked
{key} <> all (:unlocked::text[])

-- name: among_locked
{key} in (select unnest(:locked::text::text[]))

-- name: exactly
{key_text} = any (:keys::text[])

-- name: write
-- Its snapshot is later than the locks, so it sees every change that the rows' writers have made.
-- A row that has come to fail a guard counts as changed, and its next look reports it.
with scanner_found as materialized (
    select *, {key} as scanner_key, {locked} as scanner_locked,
        {unchanged} and not scanner_guarded as scanner_unchanged
    from ({compared}) scanner_rows
    where scanner_kind = any (:kinds::text[]) and {chosen}
),
{changes},
scanner_written (row_key, owner, action, key, before, after) as not materialized ({written}),
{journal}
select array(select row_key from scanner_written where action = 'update') as updated,
    array(select array[row_key, action] from scanner_written where action <> 'update') as others, array(
    select array[scanner_key, case
        when not scanner_unchanged then 'changed'
        when scanner_locked or scanner_kind = 'missing' then 'ignored'
        else 'busy'
    end] from scanner_found
    where (select count(*) from scanner_found) > (select count(*) from scanner_written)
) as found

-- name: unchanged
{fingerprint} = any (:fingerprints::text[])

-- name: as_planned
-- The plan's values are only compared. Those that are written come from the formula.
scanner_kind || {detail} in (
    select (planned ->> 'kind') || (planned - 'kind')::text from unnest(:fingerprints::text[]::jsonb[]) planned
)

-- name: update
update {table} set {assignments} from scanner_found
where scanner_kind = 'wrong' and scanner_unchanged and scanner_locked and {same_row}
returning scanner_key, {owner}, 'update'::text, {key_pairs}, {before}, {after}

-- name: insert
insert into {table} ({columns}) overriding system value
select {values} from scanner_found where scanner_kind = 'missing' and scanner_unchanged
returning {own_key}, {own_owner}, 'insert'::text, {own_key_pairs}, null::text[], {whole_row}

-- name: delete
delete from {table} using scanner_found
where scanner_kind = 'extra' and scanner_unchanged and scanner_locked and {same_row}
returning scanner_key, {owner}, 'delete'::text, {key_pairs}, {whole_row}, null::text[]

-- name: inspect
-- For each journal entry: whether its row exists, and which columns have changed since. Those are
-- NULL if the row is locked.
select scanner_id, exists (select from {table} where {same_key}) as present, scanner_row.*
from ({entries}) scanner_entries left join lateral (
    select array_remove(array[{changed}]::text[], null) as changed, {has_children} as has_children
    from {table} where {same_key} {lock}
) scanner_row on true

-- name: undo_update
update {table} set {assignments} from ({entries}) scanner_entries where {same_key}
returning scanner_id

-- name: undo_insert
delete from {table} using ({entries}) scanner_entries where {same_key} and not ({has_children})
returning scanner_id

-- name: undo_delete
with scanner_entries as materialized ({entries}), scanner_restored as (
    insert into {table} ({columns}) overriding system value
    select {values} from scanner_entries order by scanner_id
    returning 1
)
select scanner_id from scanner_entries
where (select count(*) from scanner_restored) = (select count(*) from scanner_entries)
