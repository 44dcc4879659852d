-- name: mark
-- A streak starts with a finding that has a repair on its way. It grows once in each later sweep
-- that has to ask again. It ends when the owner heals, or after a sweep that did not find it.
-- A finding that is still settling only keeps alive the mark that its owner has already.
insert into scanner.marks (profile, owner_id, source, sweep, streak, counted, reported, repair)
select :profile, q.owner, :source, :sweep, coalesce(m.streak, 0) + adds::integer,
    adds or coalesce(m.counted, false),
    q.owner = any (:reported::text[]) or (m.reported and (m.sweep = :sweep or q.state = 'settling')) is true,
    case when q.state in ('settling', 'reported') or m.repair = 'unhealed' then m.repair else 'pending' end
from unnest(:owners::text[], :states::text[]) q (owner, state)
left join lateral (
    select * from (
        -- With the source named in here, a table with no statistics is read whole for each owner.
        select source, streak, sweep, counted and sweep = :sweep as counted, reported, repair
        from scanner.marks where profile = :profile and owner_id = q.owner offset 0
    ) stored
    where source = :source and sweep >= :sweep::bigint - 1
) m on true,
lateral (
    select case when m.streak > 0 then q.state = 'enqueued' and not m.counted
        else q.state in ('enqueued', 'covered') end as adds
) step
where q.state <> 'settling' or m.source is not null
on conflict (profile, owner_id, source) do update set
    sweep = excluded.sweep, streak = excluded.streak, counted = excluded.counted,
    reported = excluded.reported, repair = excluded.repair

-- name: of_owners
array(
    select m.ctid from unnest(:owners::text[]) owner, lateral (
        select ctid, source from scanner.marks where profile = :profile and owner_id = owner offset 0
    ) m
    where m.source = :source and (select min(profile) from scanner.marks) is not null
)

-- name: drop_healed
delete from scanner.marks where ctid = any ({of_owners}) and not reported

-- name: clear_healed
-- An owner may have other rows whose drift is only reported.
update scanner.marks set streak = 0, repair = null where ctid = any ({of_owners}) and reported

-- name: unhealed
-- It stands until the owner heals, or a whole later sweep has not found it.
insert into scanner.marks as m (profile, owner_id, source, sweep, streak, counted, repair)
select profile, owner, source, greatest(sweep - (watermark_id is null)::integer, 0), 0, false, 'unhealed'
from scanner.cursors, unnest(:owners::text[]) owner where profile = :profile and source = :source
on conflict (profile, owner_id, source) do update set
    repair = 'unhealed', sweep = greatest(m.sweep, excluded.sweep),
    counted = m.counted and m.sweep >= excluded.sweep,
    reported = m.reported and m.sweep >= excluded.sweep - 1

-- name: update_reported
-- The clean are reported no longer. Gives those of the found that were reported before.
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

-- name: some_wrong
-- A few owners whose drift is only reported, or whose repairs do not work.
select owner_id from scanner.marks m join scanner.cursors c using (profile, source)
where profile = :profile and source = :source and m.sweep >= c.sweep - 1
    and (reported or streak >= 3 or repair = 'unhealed')
limit :most
