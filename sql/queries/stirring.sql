-- Which profiles and tenants have work, for all of them in one statement. Each part gives the
-- names for one kind of page, and a wrong yes does no harm. A part whose table is empty probes nothing.

-- name: all
select distinct profile, kind from ({parts}) stirring (kind, profile, source)
where not exists (
    select from scanner.pauses p where p.profile = stirring.profile and p.source in ('', stirring.source)
)

-- name: source
select 'source', c.profile, c.source from scanner.cursors c
join unnest(:profiles::text[], :sources::text[], :rests::float8[]) s (profile, source, rest)
    on (s.profile, s.source) = (split_part(c.profile, '@', 1), c.source)
left join scanner.watches w on (w.profile, w.source) = (c.profile, c.source)
where coalesce(c.next_attempt_at <= now(), true) and (
    c.watermark_id is not null or coalesce(c.last_finished_at + make_interval(secs => s.rest) <= now(), true)
    or w.sweep_owed_at between c.last_started_at and now()
)

-- name: retry
select 'retry', profile, '' from scanner.profiles p
where (select min(profile) from scanner.retries) is not null
    and (select min(next_attempt_at) from scanner.retries where profile = p.profile) <= now()

-- name: catalog
select 'catalog', profile, '' from scanner.profiles p
where (select min(profile) from scanner.catalog_inbox) is not null
    and (select min(id) from scanner.catalog_inbox where profile = p.profile) is not null
union all
select 'catalog', profile, '' from scanner.catalog where scope_id is null and coalesce(next_attempt_at <= now(), true)
union all
select 'catalog', profile, '' from scanner.profiles p
where (select min(profile) from scanner.catalog where scope_id is not null) is not null and (
    select true from scanner.catalog
    where profile = p.profile and scope_id is not null and coalesce(next_attempt_at <= now(), true)
    order by changed_at limit 1
)

-- name: recheck
select 'recheck', profile, source from scanner.cursors c
where (select min(profile) from scanner.rechecks) is not null
    and (select min(due_at) from scanner.rechecks where profile = c.profile and source = c.source) <= now()
union all
select 'recheck', profile, '' from scanner.watches w
where case when (select min(feed) from scanner.inbox) is not null
    then (select min(at) from scanner.inbox where feed = w.feed) is not null end
union all
select 'recheck', profile, '' from ({needing_upkeep}) upkeep where :levels
