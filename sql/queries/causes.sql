-- name: count_changes
insert into scanner.causes as c
    (profile, source, id, statement, role, application, changes, last_seen_at, unlisted_at)
select :profile, :source, q.*, :now, case when q.id = any (:unlisted::bigint[]) then now() end
from unnest(:ids::bigint[], :statements::text[], :roles::text[], :applications::text[], :changes::bigint[])
    q (id, statement, role, application, changes)
on conflict (profile, source, id) do update set
    changes = c.changes + excluded.changes, last_seen_at = excluded.last_seen_at,
    unlisted_at = coalesce(excluded.unlisted_at, c.unlisted_at)
returning c.xmax = 0 as new

-- name: trim
-- Those that never led to drift go first, and of those the ones seen longest ago.
delete from scanner.causes where profile = :profile and source = :source and id in (
    select id from scanner.causes where profile = :profile and source = :source
    order by id = any (:ids::bigint[]) desc, drifted > 0 desc, last_seen_at desc offset :most
)

-- name: not_yet_swept
select statement, role, application from scanner.causes join scanner.cursors using (profile, source)
where profile = :profile and source = :source and unlisted_at >= coalesce(last_started_at, '-infinity')

-- name: wrong_already
select owner from unnest(:owners::text[]) owner, lateral (
    select source, sweep, reported, repair from scanner.marks
    where profile = :profile and owner_id = owner offset 0
) m
where m.source = :source and (reported or repair is not null)
    and m.sweep >= (select sweep - 1 from scanner.cursors where profile = :profile and source = :source)

-- name: blame
update scanner.causes c set
    drifted = c.drifted + q.drifted, repeats = c.repeats + q.repeats, alone = c.alone + q.alone,
    last_drift_at = :now
from unnest(:ids::bigint[], :drifted::bigint[], :repeats::bigint[], :alone::bigint[]) q (id, drifted, repeats, alone)
where c.profile = :profile and c.source = :source and c.id = q.id

-- name: ranked
-- By the lowest share that its counts leave likely (Wilson's bound, at three standard errors).
-- The counts of several tenants are added up first, and `shares` has each one's own.
with added_up as (
    select source, id, statement, application, role, sum(counted)::bigint as changes,
        sum(drifted)::bigint as drifted, sum(alone) as alone, max(last_drift_at) as last_drift_at,
        array_agg(row(profile, counted, drifted, last_drift_at) order by drifted desc, profile) as shares
    -- Blame can come before a change has been counted, and one TRUNCATE can lead to many findings.
    from scanner.causes, greatest(changes - repeats, drifted, 1) counted
    where profile = any ({profiles}) and source = any ({sources})
    group by source, id, statement, application, role
), scored as materialized (
    select *,
        (drifted + 4.5 - 3 * sqrt(drifted::float8 * (changes - drifted) / changes + 2.25)) / (changes + 9) as likelihood
    from added_up where drifted > 0 or {everything}
)
select source, statement, application, role, changes, drifted, last_drift_at, shares, likelihood,
    case
        when drifted < 2 then false
        when alone = changes then true  -- drift followed every time, and nothing else was suspected
        when drifted < 5 then false
        when 2 * alone > drifted then true
        -- Otherwise the causes that may be as likely must be too rare to explain half of its drift.
        else drifted > 2 * (
            select coalesce(sum(rival.drifted), 0) from scored rival
            where rival.source = cause.source and rival.id <> cause.id
                and rival.drifted >= cause.likelihood * rival.changes
        )
    end as enough_evidence
from scored cause
where statement <> ''
order by likelihood desc, alone desc, changes desc, id

-- name: prune
with gone as (
    delete from scanner.causes
    where profile = :profile and last_seen_at < least(:now::timestamptz, now()) - make_interval(secs => :keep)
    returning 1
)
select count(*) from gone
