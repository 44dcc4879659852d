-- name: sweeping
select exists (select from scanner.cursors where profile = :profile and watermark_id is not null)

-- name: due
-- The cursors that this scanner may move now. A sweep that another definition began is left to that,
-- unless it is taken over, which begins a new one. A source rests only while a sweep vouches for it.
from scanner.cursors c
join unnest(:sources::text[], :rests::float8[], :definitions::text[])
    with ordinality s (source, rest, wanted, position) using (source)
where c.profile = :profile
    and (:eager::boolean or c.next_attempt_at is null or c.next_attempt_at <= :now)
    and case when c.watermark_id is not null then
        coalesce(c.definition = s.wanted, true)
        or coalesce(c.sweep_started_at, '-infinity') < :preempts_before::timestamptz
        or c.advanced_at not between :now::timestamptz - {left_behind} and :now::timestamptz + {left_behind}
    else
        c.last_finished_at is null or s.rest = 0 or c.last_finished_at + make_interval(secs => s.rest) <= :now
        or not c.vouches or c.definition <> s.wanted or c.last_error is not null
        or {doubts} <> c.doubts_answered
        or exists (
            select from scanner.watches w where w.profile = c.profile and w.source = c.source
                and w.sweep_owed_at between c.last_started_at and :now
        )
    end
    and not exists (select from scanner.pauses p where p.profile = c.profile and p.source = c.source)

-- name: any_due
select exists (select {due})

-- name: claim
-- A claim is a write, so it is made only if there is known to be something to scan.
select {columns}, {doubts} as doubts {due}
    and (:has_data or ({sweeping}))
order by c.calls + c.turns_passed, s.position
limit 1
for no key update of c skip locked

-- name: peek
-- Whose turn it is, without a claim, for a page that reads the replica first.
select {columns}, {doubts} as doubts, now() as clock, ({sweeping}) as sweeping,
    (
        select max(sweep_owed_at) from scanner.watches w
        where w.profile = c.profile and w.source = c.source and c.watermark_id is null
    ) as owed_at
{due}
order by c.calls + c.turns_passed, s.position
limit 1

-- name: missed_turns
-- A source that is new or was away comes level with the leader after one turn, and so cannot
-- starve the others while its count catches up.
greatest(
    0,
    (select max(calls + turns_passed) from scanner.cursors where profile = :profile)
        - (calls + turns_passed + 1)
)

-- name: save
-- A cursor with no watermark has just finished its sweep.
update scanner.cursors set
    calls = calls + 1,
    turns_passed = turns_passed + {missed_turns},
    examined = examined + :examined::bigint,
    walk = :walk, cursor_id = :cursor, watermark_id = :watermark::text, sweep = :sweep,
    sweep_started_at = :started_at, sweep_examined = :sweep_examined,
    sweep_expected = :expected, sweep_findings = :findings, sweep_not_compared = :not_compared::bigint,
    not_compared = greatest(:not_compared, case when :watermark is not null then not_compared end),
    suspect_rows = :suspect_rows, skips_in_a_row = :skips_in_a_row, in_gap = :in_gap,
    definition = :definition::text, advanced_at = :now, vouches = :vouches,
    doubts_seen = :doubts_seen, doubts_answered = :doubts_answered,
    earlier_definition = case when definition <> :definition then definition else earlier_definition end,
    turned_at = case when definition <> :definition and earlier_definition = :definition
        then :now else turned_at end,
    last_findings = case when :watermark is null then :findings else last_findings end,
    recent_findings = case when :watermark is null
        then recent_findings[greatest(cardinality(recent_findings) - 46, 1) :] || :findings::bigint
        else recent_findings end,
    last_started_at = case when :watermark is null then :started_at else last_started_at end,
    last_finished_at = case when :watermark is null then :now else last_finished_at end,
    failures = 0, next_attempt_at = null, last_error = null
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

-- name: note_failure
-- For a failure outside any page. A cursor that a page has locked will meet it too.
update scanner.cursors set failures = failures + 1, last_error = :error
where ctid = (
    select ctid from scanner.cursors where profile = :profile and source = :source for no key update skip locked
)

-- name: blow_fuse
-- The last whole sweep stops vouching. This one may vouch, if it is resumed and finishes.
-- A sweep that was abandoned for a new table, key or definition is closed here, since its number has moved on.
with paused as (
    insert into scanner.pauses (profile, source, reason) values (:profile, :source, :reason)
    on conflict do nothing
)
update scanner.cursors set
    fused_sweep = :sweep, sweep = :sweep, vouches = false,
    cursor_id = case when sweep = :sweep then cursor_id end,
    watermark_id = case when sweep = :sweep then watermark_id end
where profile = :profile and source = :source

-- name: progress
select sweep, watermark_id is not null as under_way, last_started_at, last_finished_at,
    vouches and definition = :definition as vouches, now() as clock,
    sweep_examined, sweep_expected,
    -- Whether the latest sweep, finished or not, is this definition's, and nothing has put it in doubt.
    coalesce(definition = :definition and {doubts} = doubts_seen, false) and not exists (
        select from scanner.watches w
        where w.profile = c.profile and w.source = c.source and w.sweep_owed_at >= c.sweep_started_at
    ) as stands,
    (
        select max(coalesce(' (' || reason || ')', '')) from scanner.pauses p
        where p.profile = c.profile and p.source in ('', c.source)
    ) as why_paused
from scanner.cursors c where profile = :profile and source = :source

-- name: not_compared
select profile, source, not_compared from scanner.cursors
where profile = any (:profiles::text[]) and source = any (:sources::text[]) and not_compared > 0
order by array_position(:sources::text[], source)
