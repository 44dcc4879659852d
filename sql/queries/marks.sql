-- name: mark
-- A streak starts with a finding that has a repair on its way. It grows once in each later sweep
-- that has to ask again, and starts afresh after a sweep that did not find the owner.
insert into scanner.marks (profile, owner_id, source, sweep, streak, counted, reported)
select :profile, q.owner, :source, :sweep, coalesce(m.streak, 0) + adds::integer,
    adds or coalesce(m.counted, false),
    q.owner = any (:reported::text[]) or (m.reported and (m.sweep = :sweep or q.state = 'settling')) is true
from unnest(:owners::text[], :states::text[]) q (owner, state)
left join lateral (
    select * from (
        -- With the source named in here, a table with no statistics is read whole for each owner.
        select source, streak, sweep, counted and sweep = :sweep as counted, reported
        from scanner.marks where profile = :profile and owner_id = q.owner offset 0
    ) stored
    where source = :source and sweep >= :sweep::bigint - 1
) m on true,
lateral (
    select case when m.streak > 0 then q.state = 'enqueued' and not m.counted
        else q.state in ('enqueued', 'covered') end as adds
) step
on conflict (profile, owner_id, source) do update set
    sweep = excluded.sweep, streak = excluded.streak, counted = excluded.counted,
    reported = excluded.reported

-- name: update_reported
with cleared as (
    update scanner.marks set reported = false
    where profile = :profile and source = :source and owner_id = any (:clean::text[]) and reported
)
select owner_id from scanner.marks m join scanner.cursors c using (profile, source)
where profile = :profile and source = :source and owner_id = any (:found::text[])
    and reported and m.sweep >= c.sweep - 1

-- name: skip
insert into scanner.skipped (profile, source, row_key, sweep, last_error)
values (:profile, :source, :key, :sweep, :error)
on conflict (profile, source, md5(row_key)) do update set
    sweep = excluded.sweep, last_error = excluded.last_error

-- name: count_skipped
select count(*) from scanner.skipped s join scanner.cursors c using (profile, source)
where profile = :profile and source = any (:sources::text[]) and s.sweep >= c.sweep - 1

-- name: count_reported
select source, count(*) from scanner.marks m join scanner.cursors c using (profile, source)
where profile = :profile and source = any (:sources::text[]) and reported and m.sweep >= c.sweep - 1
group by source
