-- name: record_writes
-- Part of the statement that writes, so neither can commit without the other.
insert into scanner.journal (profile, source, relation, owner_id, action, key, before, after, detail, outcome, verifying)
select :profile, :source, :relation, owner, action, key, before, after, {detail},
    case when not :doubted::boolean then 'healed' end, :doubted and :verified::boolean and owner is not null
from {written}

-- name: detail
:detail::text::jsonb

-- name: noted_detail
note || coalesce(:detail::text::jsonb, '{}')

-- name: record_requests
insert into scanner.journal (profile, source, owner_id, action, detail, outcome, verifying)
select :profile, metadata ->> 'source', owner, 'request', metadata -> 'detail',
    case when healed then 'healed' end, not healed and metadata ->> 'source' = any (:verified::text[])
from unnest(:owners::text[], :metadata::text[]::jsonb[], :healed::boolean[]) q (owner, metadata, healed)
where metadata ? 'source'

-- name: judge
-- Told the profile and the source, a planner with no statistics for them expects one entry, and may
-- read all the source's entries by the primary key for each owner.
update scanner.journal set verifying = false,
    outcome = case when owner_id = any (:unhealed::text[]) then 'unhealed' else 'healed' end
where ctid = any (array(
    select entry.ctid from unnest(:healed::text[] || :unhealed) owner, lateral (
        select ctid from scanner.journal
        where profile = any (array(select :profile::text)) and source = (select :source::text)
            and owner_id = owner collate "C" and verifying offset 0
    ) entry
))

-- name: history
-- The newest of each source are read by index, and only those are sorted.
select (jsonb_build_object(
    'id', id, 'at', at, 'profile', split_part(profile, '@', 1), 'source', source, 'owner', owner_id, 'action', action,
    'key', key, 'before', before, 'after', after, 'detail', detail, 'undone', undone_at is not null,
    'outcome', outcome
) || jsonb_strip_nulls(jsonb_build_object('schema', substring(profile from '@(.*)'))))::text
from unnest(:profiles::text[], :sources::text[]) s (wanted_profile, wanted_source), lateral (
    select * from scanner.journal
    where profile = wanted_profile and source = wanted_source and id > :after_id
        and (:owners::text[] is null or owner_id = any (:owners))
    order by id desc limit :limit
) j
where at >= coalesce(:since::timestamptz, '-infinity')
order by id desc limit :limit

-- name: latest
select coalesce(max((
    select max(id) from scanner.journal where profile = :profile and source = s.source
)), 0)
from unnest(:sources::text[]) s (source)

-- name: source_of
select source from scanner.cursors c
where profile = :profile and exists (
    select from scanner.journal where profile = c.profile and source = c.source and id = :id
)

-- name: before
-- The sizes are those on disk, which are known without reading the values.
select id, at, action, relation, undone_at is not null,
    coalesce(pg_column_size(before), 0) + coalesce(pg_column_size(after), 0), key::text,
    case when action <> 'request' then detail ->> 'plan' end as plan,
    case when action <> 'request' and detail ? 'group' then array[
        detail ->> 'group', detail ->> 'group_writes', detail ->> 'group_rows'
    ] end as "group"
from scanner.journal where profile = :profile and source = :source and id < :id
order by id desc limit (select :size::bigint)

-- name: ends_of_group
-- The first and the last entry of the write that this one is a part of.
select coalesce(min(j.id), :id), coalesce(max(j.id), :id) from scanner.journal one, lateral (
    select (one.detail ->> 'group_writes')::bigint as writes
) its, lateral (
    (select * from scanner.journal where profile = :profile and source = :source and id <= :id order by id desc limit its.writes)
    union all
    (select * from scanner.journal where profile = :profile and source = :source and id > :id order by id limit its.writes)
) j
where one.profile = :profile and one.source = :source and one.id = :id and one.action <> 'request'
    and one.detail ? 'group' and j.at = one.at and j.detail = one.detail

-- name: entries
-- Adding nothing, behind `offset 0`, unpacks a large value once, and not again for each column that is read.
select id as scanner_id, key as scanner_key, before || jsonb_build_object() as scanner_before, after || jsonb_build_object() as scanner_after,
    detail -> 'group' as scanner_group
from scanner.journal where profile = :profile and source = :source and id = any (:ids::bigint[])
order by id desc offset 0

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
update scanner.journal set undone_at = now()
where profile = :profile and source = :source and id = any (:ids::bigint[])

-- name: prune
-- A clock that `once --now` has put forward must not cost anyone their undo.
with gone as (
    delete from scanner.journal where ctid = any (array(
        select oldest.ctid from scanner.cursors c, lateral (
            select ctid, at from scanner.journal where profile = c.profile and source = c.source
            order by id limit (select :size::bigint)
        ) oldest
        where c.profile = :profile and oldest.at < least(:now::timestamptz, now()) - make_interval(secs => :keep)
    ))
    returning 1
)
select count(*) from gone
