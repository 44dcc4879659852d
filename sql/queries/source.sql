-- name: sweeping
select exists (select from scanner.cursors where profile = :profile and watermark_id is not null)

-- name: due
from scanner.cursors c
join unnest(:sources::text[], :rests::interval[]) with ordinality s (source, rest, position)
    using (source)
where c.profile = :profile
    and (:eager or c.next_attempt_at is null or c.next_attempt_at <= :now)
    and (c.watermark_id is not null or c.last_finished_at is null or s.rest = '0'
        or c.last_finished_at + s.rest <= :now)
    and not exists (select from scanner.pauses p where p.profile = c.profile and p.source = c.source)

-- name: any_due
select exists (select {due})

-- name: claim
-- A claim is a write, so it is made only if there is known to be something to scan.
select c.* {due}
    and (:has_data or ({sweeping}))
order by c.calls + c.turns_passed, s.position
limit 1
for no key update of c skip locked

-- name: missed_turns
-- A source that is new or was away comes level with the leader after one turn, and so cannot
-- starve the others while its count catches up.
greatest(
    0,
    (select max(calls + turns_passed) from scanner.cursors where profile = :profile)
        - (calls + turns_passed + 1)
)

-- name: save
update scanner.cursors set
    calls = calls + 1,
    turns_passed = turns_passed + {missed_turns},
    examined = examined + :examined::bigint,
    walk = :walk,
    cursor_id = case when :more then :last_key::text end,
    watermark_id = case when :more then :watermark::text end,
    sweep = :sweep::bigint + (not :more)::integer,
    sweep_started_at = :started_at,
    sweep_examined = :sweep_examined,
    sweep_expected = :sweep_expected,
    sweep_findings = :sweep_findings,
    suspect_rows = :suspect_rows,
    skips_in_a_row = :skips_in_a_row,
    last_started_at = case when :more then last_started_at else :started_at end,
    last_finished_at = case when :more then last_finished_at else :now end,
    failures = 0,
    next_attempt_at = null,
    last_error = null
where profile = :profile and source = :source

-- name: fail
-- A page that is only shrinking goes on at once.
update scanner.cursors set
    turns_passed = turns_passed + {missed_turns} + 1,
    failures = failures + :back_off::boolean::integer,
    next_attempt_at = case when :back_off then :now::timestamptz + scanner.backoff(failures + 1) end,
    suspect_rows = :suspect_rows,
    last_error = :error
where profile = :profile and source = :source

-- name: blow_fuse
-- A sweep that was abandoned for a new table or key is closed here, since its number has moved on.
with paused as (
    insert into scanner.pauses (profile, source, reason) values (:profile, :source, :reason)
    on conflict (profile, source) do update set reason = excluded.reason
)
update scanner.cursors set
    fused_sweep = :sweep, sweep = :sweep,
    cursor_id = case when sweep = :sweep then cursor_id end,
    watermark_id = case when sweep = :sweep then watermark_id end
where profile = :profile and source = :source

-- name: skip
insert into scanner.skipped (profile, source, row_key, sweep, last_error)
values (:profile, :source, :key, :sweep, :error)
on conflict (profile, source, md5(row_key)) do update set
    sweep = excluded.sweep, last_error = excluded.last_error

-- name: mark
-- A streak starts with a finding that has a repair on its way. It grows once in each later sweep
-- that has to ask again, and starts afresh after a sweep that did not find the owner.
insert into scanner.marks (profile, owner_id, source, sweep, streak, counted)
select :profile, q.owner, :source, :sweep, coalesce(m.streak, 0) + adds::integer,
    adds or coalesce(m.counted, false)
from unnest(:owners::text[], :settled::boolean[], :enqueued::boolean[]) q (owner, settled, enqueued)
left join lateral (
    select * from (
        select streak, sweep, counted and sweep = :sweep as counted from scanner.marks
        where profile = :profile and owner_id = q.owner and source = :source offset 0
    ) stored
    where sweep >= :sweep::bigint - 1
) m on true,
lateral (
    select case when m.streak > 0 then q.enqueued and not m.counted else q.settled end as adds
) step
on conflict (profile, owner_id, source) do update set
    sweep = excluded.sweep, streak = excluded.streak, counted = excluded.counted
