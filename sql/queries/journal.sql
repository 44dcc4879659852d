-- An entry is a row of scanner.journal_rows, or an element of the arrays of scanner.journal_pages. The
-- view scanner.journal has both, but would unpack every page to find the newest.

-- name: rows_or_page
scanner_packed as materialized {is_packed},
scanner_journal as ({rows}),
scanner_journal_page as ({page})

-- name: rows_only
scanner_journal as ({rows})

-- name: record_writes
-- Part of the statement that writes, so neither can commit without the other. `key`, `before` and
-- `after` come as arrays of names and values, in turn. `key` is NULL if the owner is the whole of it.
insert into scanner.journal_rows (profile, source, relation, owner_id, action, key, before, after, detail, outcome, verifying)
select :profile, :source, :relation, owner, action, coalesce(jsonb_object(key), jsonb_build_object(:key_column::text, owner)),
    jsonb_object(before), jsonb_object(after), {detail},
    case when not :doubted::boolean then 'healed' end, :doubted and :verified::boolean and owner is not null
from {written} where not {packed}

-- name: packed
-- Few writes would save nothing by it, and long values would make the arrays too large to read quickly.
(
    select count(*) >= {fewest} and sum(coalesce(pg_column_size(before), 0) + coalesce(pg_column_size(after), 0)) <= 4000000
    from {written}
)

-- name: record_page
insert into scanner.journal_pages (
    profile, source, first_id, last_id, relation, key_column, detail, verifying,
    ids, owners, actions, keys, befores, afters, outcomes
)
select :profile, :source, ids[1], ids[cardinality(ids)], :relation, :key_column, {detail}, :doubted and :verified and owned,
    ids, owners, actions, keys, befores, afters, outcomes
from (
    select scanner.journal_ids(count(*)) as ids, count(owner) > 0 as owned, array_agg(owner) as owners,
        array_agg(action) as actions, array_agg(key::text) as keys, array_agg(before::text) as befores,
        array_agg(after::text) as afters,
        array_agg(case when not :doubted then 'healed' when :verified and owner is not null then 'verifying' end) as outcomes
    from {written} where {packed} having count(*) > 0
) page

-- name: unpacked
-- The entries of the page `p`, with the columns of scanner.journal_rows.
select e.id, p.at, p.profile, p.source, e.owner_id, e.action, p.relation,
    coalesce(jsonb_object(e.key::text[]), jsonb_build_object(p.key_column, e.owner_id)) as key,
    jsonb_object(e.before::text[]) as before, jsonb_object(e.after::text[]) as after, p.detail, e.undone_at,
    nullif(e.outcome, 'verifying') as outcome, e.outcome is not distinct from 'verifying' as verifying
from unnest(p.ids, p.owners, p.actions, p.keys, p.befores, p.afters, p.outcomes, p.undone_ats)
    e (id, owner_id, action, key, before, after, outcome, undone_at)

-- name: newest
-- The last {most} entries of a source that are {chosen}. Pages are unpacked one by one, until there are enough.
select * from (
    (
        select * from scanner.journal_rows where profile = {profile} collate "C" and source = {source} collate "C" and {chosen}
        order by id desc limit {most}
    ) union all (
        select entry.* from (
            select * from scanner.journal_pages
            where profile = {profile} collate "C" and source = {source} collate "C" and {pages} order by last_id desc offset 0
        ) p, lateral (select * from ({unpacked}) each where {chosen} order by id desc offset 0) entry
        limit {most}
    )
) either order by id desc limit {most}

-- name: pages_with_ids
-- Those that may have any of :ids.
profile = :profile and source = :source
    and last_id >= (select min(id) from unnest(:ids::bigint[]) id) and last_id <= coalesce((
        select min(last_id) from scanner.journal_pages
        where profile = :profile and source = :source and last_id >= (select max(id) from unnest(:ids) id)
    ), (select max(id) from unnest(:ids) id))

-- name: with_ids
select * from scanner.journal_rows where profile = :profile and source = :source and id = any (:ids::bigint[])
union all
select entry.* from (select * from scanner.journal_pages where {pages_with_ids} offset 0) p, lateral ({unpacked}) entry
where id = any (:ids)

-- name: detail
:detail::text::jsonb

-- name: noted_detail
note || coalesce(:detail::text::jsonb, '{}')

-- name: record_requests
insert into scanner.journal_rows (profile, source, owner_id, action, detail, outcome, verifying)
select :profile, metadata ->> 'source', owner, 'request', metadata -> 'detail',
    case when healed then 'healed' end, not healed and metadata ->> 'source' = any (:verified::text[])
from unnest(:owners::text[], :metadata::text[]::jsonb[], :healed::boolean[]) q (owner, metadata, healed)
where metadata ? 'source'

-- name: judge
-- Told the profile and the source, a planner with no statistics for them expects one entry, and may
-- read all the source's entries by the primary key for each owner.
update scanner.journal_rows set verifying = false,
    outcome = case when owner_id = any (:unhealed::text[]) then 'unhealed' else 'healed' end
where ctid = any (array(
    select entry.ctid from unnest(:healed::text[] || :unhealed) owner, lateral (
        select ctid from scanner.journal_rows
        where profile = any (array(select :profile::text)) and source = (select :source::text)
            and owner_id = owner collate "C" and verifying offset 0
    ) entry
))

-- name: judge_pages
update scanner.journal_pages set (outcomes, verifying) = (
    select array_agg(verdict order by n), count(*) filter (where verdict = 'verifying') > 0 from (
        select n, case
            when outcome is distinct from 'verifying' then outcome
            when owner in (select unnest(:unhealed::text[])) then 'unhealed'
            when owner in (select unnest(:healed::text[])) then 'healed'
            else outcome
        end as verdict
        from unnest(owners, outcomes) with ordinality entry (owner, outcome, n)
    ) judged
)
where profile = :profile and source = :source and verifying
    and exists (select unnest(owners) intersect select unnest(:healed::text[] || :unhealed::text[]))

-- name: history
-- The newest of each source are read by index, and only those are sorted.
select (jsonb_build_object(
    'id', id, 'at', at, 'profile', split_part(profile, '@', 1), 'source', source, 'owner', owner_id, 'action', action,
    'key', key, 'before', before, 'after', after, 'detail', detail, 'undone', undone_at is not null,
    'outcome', outcome
) || jsonb_strip_nulls(jsonb_build_object('schema', substring(profile from '@(.*)'))))::text
from unnest(:profiles::text[], :sources::text[]) s (wanted_profile, wanted_source), lateral ({newest}) j
where at >= coalesce(:since::timestamptz, '-infinity')
order by id desc limit :limit

-- name: in_history
id > :after_id and (:owners::text[] is null or owner_id = any (:owners))

-- name: pages_in_history
last_id > :after_id and (:owners::text[] is null or owners && :owners)

-- name: latest
select coalesce(max(greatest(
    (select max(id) from scanner.journal_rows where profile = :profile and source = s.source),
    (select max(last_id) from scanner.journal_pages where profile = :profile and source = s.source)
)), 0)
from unnest(:sources::text[]) s (source)

-- name: source_of
select source from scanner.cursors c
where profile = :profile and (
    exists (select from scanner.journal_rows where profile = c.profile and source = c.source and id = :id)
    or :id = any ((
        select ids from scanner.journal_pages where profile = c.profile and source = c.source and last_id >= :id
        order by last_id limit 1
    )::bigint[])
)

-- name: pages_before
last_id <= coalesce((
    select min(last_id) from scanner.journal_pages where profile = :profile and source = :source and last_id >= :id
), :id)

-- name: before
-- The sizes are those on disk, which are known without reading the values.
select id, at, action, relation, undone_at is not null,
    coalesce(pg_column_size(before), 0) + coalesce(pg_column_size(after), 0), key::text,
    case when action <> 'request' then detail ->> 'plan' end as plan,
    case when action <> 'request' and detail ? 'group' then array[
        detail ->> 'group', detail ->> 'group_writes', detail ->> 'group_rows'
    ] end as "group"
from ({newest}) entries order by id desc

-- name: ends_of_group
-- The first and the last entry of the write that this one is a part of. Groups are never packed.
select coalesce(min(j.id), :id), coalesce(max(j.id), :id) from scanner.journal_rows one, lateral (
    select (one.detail ->> 'group_writes')::bigint as writes
) its, lateral (
    (select * from scanner.journal_rows where profile = :profile and source = :source and id <= :id order by id desc limit its.writes)
    union all
    (select * from scanner.journal_rows where profile = :profile and source = :source and id > :id order by id limit its.writes)
) j
where one.profile = :profile and one.source = :source and one.id = :id and one.action <> 'request'
    and one.detail ? 'group' and j.at = one.at and j.detail = one.detail

-- name: entries
-- Adding nothing, behind `offset 0`, unpacks a large value once, and not again for each column that is read.
select id as scanner_id, key as scanner_key, before || jsonb_build_object() as scanner_before, after || jsonb_build_object() as scanner_after,
    detail -> 'group' as scanner_group
from ({with_ids}) entries order by id desc offset 0

-- name: values
select scanner_id, ({before}), ({after}) from ({entries}) scanner_entries

-- name: shortened
-- A long value becomes its start and a hash of the whole. Under SQL_ASCII the cut could split a letter.
select jsonb_object_agg(key, case
    when coalesce(octet_length(value), 0) <= 1000 then value
    else case getdatabaseencoding()
        when 'SQL_ASCII' then regexp_replace(left(value, 250), E'[\\x80-\\xff]', '_', 'g') else left(value, 250)
    end || hashtextextended(value collate "C", 0)
end)::text
from jsonb_each_text({values})

-- name: mark_undone
update scanner.journal_rows set undone_at = now()
where profile = :profile and source = :source and id = any (:ids::bigint[])

-- name: mark_undone_in_pages
update scanner.journal_pages set undone_ats = array(
    select case when id in (select unnest(:ids::bigint[])) then now() else undone_at end
    from unnest(ids, undone_ats) with ordinality entry (id, undone_at, n) order by n
)
where {pages_with_ids}

-- name: prune
-- A clock that `once --now` has put forward must not cost anyone their undo.
with gone as (
    delete from scanner.journal_rows where ctid = any (array(
        select oldest.ctid from scanner.cursors c, lateral (
            select ctid, at from scanner.journal_rows where profile = c.profile and source = c.source
            order by id limit (select :size::bigint)
        ) oldest
        where c.profile = :profile and oldest.at < least(:now::timestamptz, now()) - make_interval(secs => :keep)
    ))
    returning 1
), pages_gone as (
    delete from scanner.journal_pages where ctid = any (array(
        select oldest.ctid from scanner.cursors c, lateral (
            select ctid, at from scanner.journal_pages where profile = c.profile and source = c.source
            order by last_id limit (select 1 + :size::bigint / {fewest})
        ) oldest
        where c.profile = :profile and oldest.at < least(:now::timestamptz, now()) - make_interval(secs => :keep)
    ))
    returning cardinality(ids) as entries
)
select (select count(*) from gone) + (select coalesce(sum(entries), 0) from pages_gone)
