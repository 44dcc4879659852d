-- name: lock
-- Keeps a tenant that is being registered from missing its profile's pause.
pg_advisory_xact_lock(hashtext('scanner.pause'), hashtext(:profile))

-- name: pause
-- A profile's switch takes its tenants' with it. Only a fuse's own pause has a reason that starts
-- with `fuse: `, so one that a person gives or keeps is marked.
insert into scanner.pauses as p (profile, source, reason)
select profile, :source, regexp_replace(:reason::text, '^fuse: ', 'by hand; fuse: ') from (
    select :profile::text union
    select profile from scanner.profiles where split_part(profile, '@', 1) = :profile
) switched (profile)
order by profile
on conflict (profile, source) do update set
    reason = coalesce(excluded.reason, regexp_replace(p.reason, '^fuse: ', 'by hand; fuse: '))

-- name: stop_relay
-- The relay's own switch is kept as that of a source, under a name that no source can have.
insert into scanner.pauses (profile, source, reason) values (:profile, '(relay)', :reason)
on conflict do nothing returning true

-- name: resume
-- A careful fuse that has blown then allows what had been found by now. A whole profile's resume
-- starts its relay too.
with lifted as (
    delete from scanner.pauses where :profile in (profile, split_part(profile, '@', 1))
        and (source = :source or (source, :source) = ('(relay)', ''))
    returning profile, source
)
update scanner.fuses set resumed_at = now()
where (profile, source) in (table lifted) and blown_at is not null and resumed_at is null

-- name: switches_on
select source from scanner.pauses where profile = :profile order by source

-- name: is_paused
select exists (select from scanner.pauses where profile = :profile and source = :source)

-- name: is_paused_by_hand
select exists (
    select from scanner.pauses
    where profile = :profile and source in ('', :source) and starts_with(reason, 'fuse: ') is not true
)
