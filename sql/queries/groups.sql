-- The statements of a declared entry with `together`. They build on `compared`, in declared.sql.

-- name: examine
-- A row for each group with findings, until they fill a page, and one for the last group of all.
-- Its counts are of the window up to and with that group.
select *, joined > {stored_rows} and is_last or repeats_missing as repeats from (
    select subject, owner, found, size, guarded, mixed, kinds, detail, fingerprint, findings, repeats_missing,
        row_number() over so_far as place,
        (sum(examined) over so_far)::bigint as examined,
        count(*) filter (where examined > 0) over so_far as groups,
        count(*) filter (where found > 0) over so_far as found_groups,
        sum(stored) over so_far as joined,
        coalesce(sum({weight}) filter (where found > 0) over (so_far rows between unbounded preceding and 1 preceding), 0) as before,
        lead(false, 1, true) over so_far as is_last
    from (
        select {names}, min({subject}) as subject, count(*) as size,
            count(*) filter (where scanner_stored) as stored,
            count(*) filter (where scanner_stored and scanner_wanted or scanner_kind = 'missing') as examined,
            count(scanner_kind) as found,
            min({owner}) filter (where scanner_kind is not null) as owner,
            bool_or(scanner_guarded) filter (where scanner_kind is not null) as guarded,
            bool_or(scanner_kind <> all (:mended::text[])) and bool_or(scanner_kind = any (:mended)) as mixed,
            array_agg(distinct scanner_kind) filter (where scanner_kind is not null) as kinds,
            min({first_detail}) filter (where scanner_kind is not null) as detail,
            ({fingerprint})::text as fingerprint,
            (array_agg(array[{owner}, {detail}, scanner_kind] order by {key_order}) filter (where {listed}))[1 : :longest] as findings,
            count(*) filter (where scanner_kind = 'missing')
                > count(distinct {key}) filter (where scanner_kind = 'missing') as repeats_missing
        from ({compared}) scanner_rows group by {names}
    ) scanner_groups
    window so_far as (order by {order})
) scanner_numbered
where found > 0 and before < :most or is_last
order by place

-- name: fingerprint
-- A sum, so that it needs no order and can be a window function too.
sum(hashtextextended(({of_row})::text collate "C", 0)) filter (where scanner_kind is not null)

-- name: size
-- The rows of some groups, counted no further than is needed.
select count(*) from (select from {table} where {table_rows} limit (select :most::bigint)) scanner_rows

-- name: estimate
select from {table} group by {columns}

-- name: parent
-- The table that the columns of a group refer to, if this role may lock its rows.
select c.confrelid::regclass::text as name, array(
    select quote_ident(theirs.attname) from unnest(:columns::text[]) with ordinality ours (name, position)
    join pg_attribute a on a.attrelid = c.conrelid and a.attname = ours.name
    join pg_attribute theirs on theirs.attrelid = c.confrelid and theirs.attnum = c.confkey[array_position(c.conkey, a.attnum)]
    order by position
) as columns, has_any_column_privilege(c.confrelid, 'update') and not row_security_active(c.confrelid) and (
    select bool_and(has_column_privilege(c.confrelid, number, 'select')) from unnest(c.confkey) number
) as lockable
from pg_constraint c
where c.contype = 'f' and c.conrelid = :oid and c.conparentid = 0
    and array(select attname::text from pg_attribute where attrelid = c.conrelid and attnum = any (c.conkey) order by 1)
        = array(select unnest(:columns)::name::text order by 1)
order by lockable desc, c.oid limit 1

-- name: lock_parents
-- The groups whose parent someone else holds. An open insert into a group holds it too.
select array(
    select scanner_group from unnest(:groups::text[]) scanner_group
    where exists (select from {parent} where {is_parent})
        and not exists (select from {parent} where {is_parent} for update skip locked)
)

-- name: found
-- In the later snapshot, a group must have no row that was not locked. Numbers that fall are written
-- from the lowest and those that rise from the highest, so that none meets another on its way.
select *, scanner_steady and scanner_locked as scanner_unchanged from (
    select *, {key} as scanner_key, min({subject}) over its as scanner_subject,
        bool_and(not scanner_stored or {key} = any (:locked::text[])) over its
            and min({subject}) over its <> all (:busy::text[]) as scanner_locked,
        {unchanged} and count(*) over its <= :longest::bigint and not bool_or(
            scanner_kind is not null and (scanner_guarded or scanner_kind <> all (:kinds::text[]))
        ) over its as scanner_steady,
        jsonb_build_object(
            'group', first_value({group_json}) over its, 'group_writes', count(scanner_kind) over its,
            'group_rows', count(*) filter (where scanner_stored and scanner_kind is distinct from 'extra' or scanner_kind = 'missing') over its
        ) as scanner_note
    from ({compared}) scanner_rows window its as (partition by {names})
) scanner_judged
where scanner_kind is not null {order}

-- name: passing_order
order by scanner_e0 > scanner_s0, case when scanner_e0 < scanner_s0 then scanner_s0 end, scanner_s0 desc

-- name: unchanged
({fingerprint} over its)::text = any (:fingerprints::text[])

-- name: as_planned
bool_and(scanner_kind is null or {as_planned}) over its

-- name: write
with scanner_found as materialized ({found}),
{changes},
scanner_written (row_key, owner, action, key, before, after) as materialized ({written}),
scanner_noted as (
    select *, (select jsonb_object_agg(scanner_key, scanner_note) from scanner_found) -> row_key as note
    from (select *, row_number() over () as turn from scanner_written) in_turn
    order by note, turn
),
{journal}
select array(select row_key from scanner_written where action = 'update') as updated,
    array(select array[row_key, action] from scanner_written where action <> 'update') as others, array(
    select array[scanner_key, scanner_subject, case
        when not scanner_steady then 'changed' when not scanner_locked then 'busy' else 'ignored'
    end] from scanner_found
) as found

-- name: count_for_undo
select scanner_id, (select count(*) from {table} where {same_group}) from ({entries}) scanner_entries

-- name: in_turn
-- With nothing but a loop to join by, rows are updated in the order of the journal's entries.
set local enable_hashjoin = off;
set local enable_mergejoin = off;
set local enable_seqscan = off
