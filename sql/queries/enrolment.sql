-- OFFSET 0 keeps each look-up an index probe, however large the batch or the table.

-- name: any_work
select ({any_due}) or not coalesce(:now >= :rest_from and :now < :rest_until, false)

-- name: position
select dropping, cursor_id from scanner.rollover_walks where profile = :profile and walk = :walk

-- name: save_position
insert into scanner.rollover_walks (profile, walk, dropping, cursor_id)
values (:profile, :walk, :dropping, :cursor)
on conflict (profile) do update set
    walk = excluded.walk, dropping = excluded.dropping, cursor_id = excluded.cursor_id

-- name: unenrolled
select owner from unnest(:owners::text[]) q (owner)
where not exists (
    select from (
        select next_refresh_at from scanner.rollovers
        where profile = :profile and owner_id = q.owner offset 0
    ) r
    where next_refresh_at is not null offset 0
)

-- name: enrol
-- A row with no due time is left from when the application had a due table. It keeps its day.
insert into scanner.rollovers as r (profile, owner_id, next_refresh_at)
select :profile, unnest(:owners::text[]), :now
on conflict (profile, owner_id) do update set next_refresh_at = excluded.next_refresh_at
where r.next_refresh_at is null

-- name: enrolled
select owner_id, attempts > 0 as failing from scanner.rollovers
where profile = :profile and {after}
order by owner_id limit (select :size::bigint)

-- name: drop
delete from scanner.rollovers where ctid = any (array(
    select r.ctid from unnest(:owners::text[]) q (owner), lateral (
        select ctid from scanner.rollovers where profile = :profile and owner_id = q.owner
        for update skip locked
    ) r
))
returning owner_id
