-- Every change to this table is made under the profile's delivery lock.

-- name: oldest
select s.source, r.* from unnest(:sources::text[]) with ordinality s (source, position), lateral (
    select due_at, by_row, walk, after_key, origin, touched_at from scanner.rechecks
    where profile = :profile and source = s.source and due_at <= coalesce(:due_by::timestamptz, :now)
    order by due_at limit 1
) r
where not exists (select from scanner.pauses p where p.profile = :profile and p.source = s.source)
order by r.due_at, s.position limit 1

-- name: any_due
select exists ({oldest})

-- name: any_work
select ({due}) as due, ({changed}) as changed, ({high}) as high

-- name: sweep
select greatest(sweep - (watermark_id is null)::integer, 0) from scanner.cursors
where profile = :profile and source = :source

-- name: among
select ({sweep}), array(
    select owner from unnest(:owners::text[]) owner where exists (
        select from scanner.rechecks
        where profile = :profile and source = :source and not by_row and subject = owner offset 0
    ) or exists (select from scanner.pauses where profile = :profile and source = :source)
)

-- name: claim
-- The oldest, and those that can share its statement. Whatever is not finished is filed again.
delete from scanner.rechecks r where ctid = any (array(
    select first.ctid from ({oldest}) o, lateral (
        select ctid, by_row, walk, after_key, origin, touched_at from scanner.rechecks
        where profile = :profile and source = o.source and due_at <= coalesce(:due_by, :now)
        order by due_at limit (select :size::bigint)
    ) first
    where (first.by_row, first.walk, first.after_key, first.origin, first.touched_at is null)
        is not distinct from (o.by_row, o.walk, o.after_key, o.origin, o.touched_at is null)
))
returning source, by_row, walk, after_key,
    ({sweep}) as sweep,
    subject, fingerprint, attempts, last_error, created_at, due_at,
    acts, touched_at, suspects, found_at, verify_until, origin

-- name: suspects
-- The latest hundred causes of both.
(excluded.suspects || r.suspects)[1 : 200]

-- name: file
-- One that is already waiting for the same thing keeps its time. So does an owner that is settling,
-- whom each page of its rows may give another detail.
insert into scanner.rechecks as r (
    profile, source, by_row, walk, after_key, subject, fingerprint, attempts, last_error, created_at,
    due_at, acts, touched_at, suspects, found_at, verify_until, origin
)
select :profile, :source, :by_row, :walk, :after, subject, fingerprint, attempts, error,
    coalesce(created_at, :now),
    coalesce(due_at, :now::timestamptz + case
        when attempts > 0 then scanner.backoff(attempts) else make_interval(secs => :delay)
    end),
    acts, touched_at, suspects::bigint[], found_at, verify_until, origin
from unnest(
    :subject::text[], :fingerprint::text[], :attempts::integer[], :error::text[],
    :created_at::timestamptz[], :due_at::timestamptz[], :acts::boolean[], :touched_at::timestamptz[],
    :suspects::text[], :found_at::timestamptz[], :verify_until::timestamptz[], :origin::text[]
) q (
    subject, fingerprint, attempts, error, created_at, due_at, acts, touched_at, suspects, found_at,
    verify_until, origin
)
on conflict (profile, source, by_row, subject) do update set
    walk = excluded.walk, after_key = excluded.after_key, fingerprint = excluded.fingerprint,
    attempts = excluded.attempts, last_error = excluded.last_error, due_at = excluded.due_at,
    acts = true, touched_at = least(r.touched_at, excluded.touched_at), suspects = {suspects},
    origin = case when r.walk = excluded.walk then r.origin end
where r.walk <> excluded.walk or case
    when r.by_row then r.fingerprint is distinct from excluded.fingerprint
    else r.fingerprint is null
end

-- name: touch
-- An owner that is waiting keeps its time, so a repair that touches its own owner cannot loop.
insert into scanner.rechecks as r
    (profile, source, by_row, walk, subject, attempts, created_at, due_at, touched_at, suspects)
select :profile, :source, false, '', subject, 0, :now, least(at, :now), at, (suspects::bigint[])[1 : 200]
from unnest(:subjects::text[], :times::timestamptz[], :suspects::text[]) q (subject, at, suspects)
on conflict (profile, source, by_row, subject) do update set
    acts = true, after_key = null, touched_at = least(r.touched_at, excluded.touched_at),
    suspects = {suspects}

-- name: verify
-- An owner that is asked for again keeps its deadline, or a repair that never works would have none.
insert into scanner.rechecks as r
    (profile, source, by_row, walk, subject, attempts, created_at, due_at, acts, found_at, verify_until, origin)
select :profile, source, false, coalesce(walk, ''), subject, 0, :now,
    :now::timestamptz + make_interval(secs => case when :at_once then 0 else least(1, :within::float8) end),
    false, coalesce(touched_at, :now), :now::timestamptz + make_interval(secs => :within), origin
from unnest(:sources::text[], :subjects::text[], :times::timestamptz[], :walks::text[], :origins::text[])
    q (source, subject, touched_at, walk, origin)
on conflict (profile, source, by_row, subject) do update set
    found_at = coalesce(r.found_at, excluded.found_at),
    verify_until = coalesce(r.verify_until, excluded.verify_until),
    due_at = case when :at_once and not r.acts then excluded.due_at else r.due_at end

-- name: next_verdict
select extract(epoch from min(due_at) - now())::float8 from scanner.rechecks
where profile = :profile and source = any (:sources::text[])
    and verify_until is not null and found_at <= :begun_by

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
from scanner.rechecks where profile = :profile and source = any (:sources::text[]) and acts
