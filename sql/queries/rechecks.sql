-- Every change to this table is made under the profile's delivery lock.

-- name: ours
-- Whether this scanner may take a recheck of the source `s`. One that another definition filed is
-- left to that, since this one might find nothing where that one would.
due_at <= coalesce(:due_by::timestamptz, :now) and (
    coalesce(definition = s.wanted, true) or created_at < :preempts_before::timestamptz
    or due_at <= :now::timestamptz - {left_behind}
)

-- name: oldest
-- The recheck that has been due longest, among the sources that are not paused.
select s.source, s.wanted, r.*
from unnest(:sources::text[], :definitions::text[]) with ordinality s (source, wanted, position), lateral (
    select due_at, state, by_row, walk, after_key, origin, definition, found_by from scanner.rechecks
    where profile = :profile and source = s.source and {ours}
    order by due_at limit 1
) r
where (select min(profile) from scanner.rechecks) is not null
    and not exists (select from scanner.pauses p where p.profile = :profile and p.source = s.source)
order by r.due_at, s.position limit 1

-- name: any_due
select exists ({oldest}) as due

-- name: touched_are_due
select exists (select from ({oldest}) oldest where state = 'touched')

-- name: sweep
-- The number of the sweep that is under way, or else of the last.
select greatest(c.sweep - (watermark_id is null)::integer, 0) from scanner.cursors c
where profile = :profile and source = :source

-- name: among
-- The source's latest sweep, and those of the owners that have a recheck already or are paused.
select ({sweep}), array(
    select owner from unnest(:owners::text[]) owner where exists (
        select from scanner.rechecks
        where profile = :profile and source = :source and not by_row and subject = owner offset 0
    ) or exists (select from scanner.pauses where profile = :profile and source = :source)
)

-- name: claim
-- The oldest, and those that can share its statement. Whatever is not finished is filed again.
delete from scanner.rechecks r where ctid = any (array(
    select first.ctid from ({oldest}) s, lateral (
        select ctid, by_row, walk, after_key, origin, definition, found_by from scanner.rechecks
        where profile = :profile and source = s.source and {ours}
        order by due_at limit (select :size::bigint)
    ) first
    where (first.by_row, first.walk, first.after_key, first.origin, first.found_by = 'watch')
            is not distinct from (s.by_row, s.walk, s.after_key, s.origin, s.found_by = 'watch')
        and nullif(first.definition, s.wanted) is not distinct from nullif(s.definition, s.wanted)
))
returning subject, state, found_by, fingerprint, attempts, last_error, created_at, due_at, touched_at,
    suspects, found_at, verify_until, origin, seen_at, looked_at, looks, sweep, place,
    source, by_row, walk, after_key, definition, ({sweep}) as latest_sweep

-- name: suspects
-- The earliest hundred causes of both, each once.
case when excluded.suspects is null then r.suspects else array(
    select number from (
        select listed[n] as id, sum(listed[n + 1])::bigint as times, min(n) as place
        from array_cat(r.suspects, excluded.suspects) listed, generate_series(1, cardinality(listed), 2) n
        group by 1 order by place limit 100
    ) causes, unnest(array[id, times]) with ordinality pair (number, half) order by place, half
) end

-- name: file
-- One that is already waiting for the same thing keeps its time. So does an owner that is settling,
-- whom each page of its rows may give another detail. A row that has changed settles afresh, but its
-- next look is not put off, or one that always changes would never get any.
insert into scanner.rechecks as r (
    profile, source, by_row, walk, after_key, definition, subject, state, found_by, fingerprint, attempts,
    last_error, created_at, due_at, touched_at, suspects, found_at, verify_until, origin,
    seen_at, looked_at, looks, sweep, place
)
select :profile, :source, :by_row, :walk, :after, :definition, subject, state, found_by, fingerprint, attempts,
    error, coalesce(created_at, :now),
    coalesce(due_at, :now::timestamptz + case
        when attempts > 0 then scanner.backoff(attempts) else make_interval(secs => :delay)
    end),
    touched_at, suspects::bigint[], found_at, verify_until, origin, seen_at, looked_at, looks, sweep, place
from unnest(
    :subject::text[], :state::text[], :found_by::text[], :fingerprint::text[], :attempts::integer[],
    :error::text[], :created_at::timestamptz[], :due_at::timestamptz[], :touched_at::timestamptz[],
    :suspects::text[], :found_at::timestamptz[], :verify_until::timestamptz[], :origin::text[],
    :seen_at::timestamptz[], :looked_at::timestamptz[], :looks::integer[], :sweep::bigint[], :place::bigint[]
) q (
    subject, state, found_by, fingerprint, attempts, error, created_at, due_at, touched_at, suspects,
    found_at, verify_until, origin, seen_at, looked_at, looks, sweep, place
)
on conflict (profile, source, by_row, subject) do update set
    walk = excluded.walk, after_key = excluded.after_key, definition = excluded.definition,
    state = case when (r.state, excluded.state) = ('restless', 'settling') then r.state else excluded.state end,
    fingerprint = excluded.fingerprint, seen_at = excluded.seen_at, looked_at = excluded.looked_at,
    sweep = coalesce(excluded.sweep, r.sweep), place = coalesce(excluded.place, r.place),
    found_by = case when r.found_by = 'watch' then 'watch' else excluded.found_by end,
    attempts = excluded.attempts, last_error = excluded.last_error,
    due_at = least(excluded.due_at, case when r.state in ('settling', 'restless') then r.due_at end),
    touched_at = least(r.touched_at, excluded.touched_at), suspects = {suspects},
    origin = case when r.walk = excluded.walk then r.origin end
where r.walk <> excluded.walk or r.definition <> excluded.definition or case
    when r.by_row then r.fingerprint is distinct from excluded.fingerprint
    else r.fingerprint is null
end

-- name: touch
-- An owner that is waiting keeps its time, so a repair that touches its own owner cannot loop.
insert into scanner.rechecks as r
    (profile, source, by_row, walk, subject, state, found_by, attempts, created_at, due_at, touched_at, suspects)
select :profile, :source, false, '', subject, 'touched', 'watch', 0, :now, least(at, :now), at,
    (suspects::bigint[])[1 : 200]
from unnest(:subjects::text[], :times::timestamptz[], :suspects::text[]) q (subject, at, suspects)
on conflict (profile, source, by_row, subject) do update set
    state = case when r.state in ('asked', 'verifying') then 'touched' else r.state end,
    found_by = 'watch', after_key = null, touched_at = least(r.touched_at, excluded.touched_at),
    suspects = {suspects}

-- name: verify
-- An owner that is asked for again keeps its deadline, or a repair that never works would have none.
insert into scanner.rechecks as r
    (profile, source, by_row, walk, subject, state, attempts, created_at, due_at, found_at, verify_until, origin)
select :profile, source, false, coalesce(walk, ''), subject, 'verifying', 0, :now,
    :now::timestamptz + make_interval(secs => case when :at_once then 0 else least(1, :within::float8) end),
    coalesce(touched_at, :now), :now::timestamptz + make_interval(secs => :within), origin
from unnest(:sources::text[], :subjects::text[], :times::timestamptz[], :walks::text[], :origins::text[])
    q (source, subject, touched_at, walk, origin)
on conflict (profile, source, by_row, subject) do update set
    found_at = coalesce(r.found_at, excluded.found_at),
    verify_until = coalesce(r.verify_until, excluded.verify_until),
    due_at = case when :at_once and r.state = 'verifying' then excluded.due_at else r.due_at end

-- name: next_verdict
select extract(epoch from min(due_at) - now())::float8 from scanner.rechecks
where profile = :profile and source = any (:sources::text[])
    and verify_until is not null and found_at <= :begun_by

-- name: unfinished_since
-- When the oldest change or finding of these sources began that is soon to be mended or cleared.
select min(least(
    (
        select min(coalesce(touched_at, created_at)) from scanner.rechecks
        where profile = :profile and source = s.source and attempts = 0
            and state in ('asked', 'touched', 'settling', 'waiting')
    ), (
        select (select min(at) from scanner.inbox where feed = w.feed) from scanner.watches w
        where profile = :profile and source = s.source
    )
))
from unnest(:sources::text[]) s (source)
where not exists (select from scanner.pauses p where p.profile = :profile and p.source = s.source)

-- name: clear
-- One probe for each. Given the list, a table with no statistics is read whole.
delete from scanner.rechecks where ctid = any (array(
    select r.ctid from unnest(:subjects::text[]) row_key, lateral (
        select ctid from scanner.rechecks
        where profile = :profile and source = :source and by_row and subject = row_key offset 0
    ) r
))

-- name: any
select exists (select from scanner.rechecks where profile = :profile and source = :source)

-- name: hurry
-- Ends the backoff of those whose error begins so.
update scanner.rechecks set due_at = now()
where profile = :profile and source = :source and attempts > 0 and starts_with(last_error, :error)
returning 1

-- name: waiting
select count(*) filter (where attempts > 0) as failing,
    count(*) filter (where attempts = 0 and state in ('settling', 'restless')) as settling,
    count(*) filter (where attempts = 0 and state = 'restless') as restless,
    count(*) filter (where attempts = 0 and state = 'waiting') as held,
    count(*) filter (where attempts = 0 and state in ('asked', 'touched')) as asked,
    coalesce(extract(epoch from min(due_at) filter (where patient) - now()), 0)::float8 as first,
    coalesce(extract(epoch from max(due_at) filter (where patient) - now()), 0)::float8 as last,
    array(
        select left(subject, 200) from scanner.rechecks
        where profile = :profile and source = any (:sources::text[]) and state in ('settling', 'restless') limit 10
    ) as changing
from scanner.rechecks, lateral (select attempts = 0 and state in ('settling', 'restless', 'waiting') as patient) p
where profile = :profile and source = any (:sources::text[]) and state <> 'verifying'
