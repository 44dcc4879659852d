-- Every change to this table is made under the profile's delivery lock.

-- name: oldest
select s.source, r.* from unnest(:sources::text[]) with ordinality s (source, position), lateral (
    select due_at, by_row, walk, after_key from scanner.rechecks
    where profile = :profile and source = s.source and due_at <= coalesce(:due_by::timestamptz, :now)
    order by due_at limit 1
) r
where not exists (select from scanner.pauses p where p.profile = :profile and p.source = s.source)
order by r.due_at, s.position limit 1

-- name: any_due
select exists ({oldest}) as due

-- name: claim
-- The oldest, and those that can share its statement. Whatever is not finished is filed again.
delete from scanner.rechecks r where ctid = any (array(
    select alike.ctid from ({oldest}) o, lateral (
        select ctid from scanner.rechecks
        where profile = :profile and source = o.source and due_at <= coalesce(:due_by, :now)
            and by_row = o.by_row and walk = o.walk and after_key is not distinct from o.after_key
        order by due_at limit (select :size::bigint)
        for update skip locked
    ) alike
))
returning source, by_row, walk, after_key,
    (
        select greatest(sweep - (watermark_id is null)::integer, 0) from scanner.cursors
        where profile = :profile and source = r.source
    ) as sweep,
    subject, fingerprint, attempts, last_error, created_at, due_at

-- name: file
-- One that is already waiting for the same thing keeps its time. So does an owner that is settling,
-- whom each page of its rows may give another detail.
insert into scanner.rechecks as r
    (profile, source, by_row, walk, after_key, subject, fingerprint, attempts, last_error, created_at, due_at)
select :profile, :source, :by_row, :walk, :after, subject, fingerprint, attempts, error,
    coalesce(created_at, :now),
    coalesce(due_at, :now::timestamptz + case
        when attempts > 0 then scanner.backoff(attempts) else make_interval(secs => :delay)
    end)
from unnest(
    :subjects::text[], :fingerprints::text[], :attempts::integer[], :errors::text[],
    :created::timestamptz[], :due::timestamptz[]
) q (subject, fingerprint, attempts, error, created_at, due_at)
on conflict (profile, source, by_row, subject) do update set
    walk = excluded.walk, after_key = excluded.after_key, fingerprint = excluded.fingerprint,
    attempts = excluded.attempts, last_error = excluded.last_error, due_at = excluded.due_at
where r.walk <> excluded.walk or case
    when r.by_row then r.fingerprint is distinct from excluded.fingerprint
    else r.fingerprint is null
end

-- name: clear
delete from scanner.rechecks
where profile = :profile and source = :source and by_row and subject = any (:subjects::text[])

-- name: any
select exists (select from scanner.rechecks where profile = :profile and source = :source)

-- name: hurry
update scanner.rechecks set due_at = now()
where profile = :profile and source = :source and attempts > 0 and starts_with(last_error, :error)
returning 1

-- name: waiting
select count(*) filter (where attempts > 0) as failing,
    count(*) filter (where attempts = 0 and fingerprint is not null) as settling,
    count(*) filter (where attempts = 0 and fingerprint is null) as asked,
    coalesce(extract(epoch from max(due_at) filter (where attempts = 0) - now()), 0)::float8 as seconds
from scanner.rechecks where profile = :profile and source = any (:sources::text[])
