-- name: count_changes
insert into scanner.causes as c (profile, source, id, statement, role, application, changes, last_seen_at)
select :profile, :source, q.*, :now
from unnest(:ids::bigint[], :statements::text[], :roles::text[], :applications::text[], :changes::bigint[]) q
on conflict (profile, source, id) do update set
    changes = c.changes + excluded.changes, last_seen_at = excluded.last_seen_at
returning c.xmax = 0 as new

-- name: trim
-- Those that never led to drift go first, and of those the ones seen longest ago.
delete from scanner.causes where profile = :profile and source = :source and id in (
    select id from scanner.causes where profile = :profile and source = :source
    order by id = any (:ids::bigint[]) desc, drifted > 0 desc, last_seen_at desc offset :most
)

-- name: blame
update scanner.causes c set drifted = c.drifted + q.times, last_drift_at = :now
from unnest(:ids::bigint[], :times::bigint[]) q (id, times)
where c.profile = :profile and c.source = :source and c.id = q.id

-- name: ranked
-- By the lowest share that its counts leave likely (Wilson's bound, at three standard errors).
-- The counts of several tenants are added up first.
select source, statement, application, role, changes, drifted, last_drift_at,
    (drifted + 4.5 - 3 * sqrt(drifted::float8 * (changes - drifted) / changes + 2.25)) / (changes + 9) as likelihood
from (
    -- Blame can come before a change has been counted.
    select source, id, statement, application, role, sum(greatest(changes, drifted, 1))::bigint as changes,
        sum(drifted)::bigint as drifted, max(last_drift_at) as last_drift_at
    from scanner.causes where profile = any ({profiles}) and source = any ({sources})
    group by source, id, statement, application, role
) causes
where drifted > 0 or {everything}
order by likelihood desc, changes desc, id

-- name: prune
with gone as (
    delete from scanner.causes
    where profile = :profile and last_seen_at < least(:now::timestamptz, now()) - make_interval(secs => :keep)
    returning 1
)
select count(*) from gone
