-- name: record
insert into scanner.activity as a
values (:profile, :source, date_trunc('hour', :now::timestamptz, 'UTC'), :watched, :healed, :unhealed, :owners)
on conflict (profile, source, hour) do update set
    watched = a.watched + excluded.watched, healed = a.healed + excluded.healed,
    unhealed = a.unhealed + excluded.unhealed,
    unhealed_owners = (excluded.unhealed_owners || a.unhealed_owners)[1 : 10]

-- name: undo
-- Each is counted in the hour of its write, so that the two leave the last day together.
insert into scanner.activity as a (profile, source, hour, watched, healed, unhealed, unhealed_owners, undone)
select :profile::text, :source::text, date_trunc('hour', at, 'UTC'), 0, 0, 0, '{}', count(*) from ({entries}) entries
where outcome = 'healed'
group by 3
on conflict (profile, source, hour) do update set undone = a.undone + excluded.undone

-- name: verdicts
select coalesce(sum(healed), 0)::bigint, coalesce(sum(unhealed), 0)::bigint from scanner.activity
where profile = :profile and source = any (:sources::text[])
    and hour >= date_trunc('hour', :since::timestamptz, 'UTC')

-- name: prune
with gone as (
    delete from scanner.activity
    where profile = :profile and hour < :now::timestamptz - interval '7 days'
    returning 1
)
select count(*) from gone
