-- name: record
insert into scanner.activity as a
values (:profile, :source, date_trunc('hour', :now::timestamptz, 'UTC'), :watched, :healed, :unhealed, :owners)
on conflict (profile, source, hour) do update set
    watched = a.watched + excluded.watched, healed = a.healed + excluded.healed,
    unhealed = a.unhealed + excluded.unhealed,
    unhealed_owners = (excluded.unhealed_owners || a.unhealed_owners)[1 : 10]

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
