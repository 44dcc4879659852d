-- name: pause
insert into scanner.pauses as p (profile, source, reason) values (:profile, :source, :reason)
on conflict (profile, source) do update set reason = coalesce(excluded.reason, p.reason)

-- name: resume
delete from scanner.pauses where profile = :profile and source = :source

-- name: switches_on
select source from scanner.pauses where profile = :profile order by source

-- name: is_paused
select exists (select from scanner.pauses where profile = :profile and source = :source)
