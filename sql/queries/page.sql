-- name: gate
-- The first statement of every page.
select
    coalesce(:fixed_now::timestamptz, now()) as now,
    (select max(version) from scanner.migrations) as version,
    exists (select from scanner.profiles where profile = :profile) as registered,
    exists (select from scanner.pauses where profile = :profile and source = '') as paused

-- name: pause
insert into scanner.pauses as p (profile, source, reason) values (:profile, :source, :reason)
on conflict (profile, source) do update set reason = coalesce(excluded.reason, p.reason)

-- name: resume
delete from scanner.pauses where profile = :profile and source = :source

-- name: switches_on
select source from scanner.pauses where profile = :profile order by source

-- name: look
select now(), ({source}) as source, ({retry}) as retry, ({catalog}) as catalog,
    ({rollover}) as rollover,
    exists (select from scanner.pauses where profile = :profile and source = '') as paused
