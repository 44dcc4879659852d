-- name: read
select coalesce(accepted, false), f.swept_at, greatest(f.table_rows, 0),
    case when counted_sweep = c.sweep - (watermark_id is null)::integer then counted else 0 end,
    case when resumed_at is not null then greatest(resumed_at, blown_at) end,
    allowed_sweep, allowed_sweep_ended_at, coalesce(still_there, 0),
    c.sweep, watermark_id is not null, sweep_examined, sweep_expected, last_finished_at, f.profile is not null
from scanner.cursors c
left join scanner.fuses f on (f.profile, f.source, f.definition) = (c.profile, c.source, :definition)
where c.profile = :profile and c.source = :source

-- name: swept
insert into scanner.fuses as f (profile, source, definition, accepted, swept_at, table_rows)
values (:profile, :source, :definition, :accepted, :now, :rows)
on conflict (profile, source, definition) do update set
    accepted = f.accepted or excluded.accepted, swept_at = coalesce(f.swept_at, excluded.swept_at),
    table_rows = excluded.table_rows, sampling = false, sample_keys = null

-- name: want_sample
insert into scanner.fuses (profile, source, definition, table_rows, sampling)
values (:profile, :source, :definition, :rows, true)
on conflict do nothing

-- name: let_through
insert into scanner.fuses as f (profile, source, definition, accepted, counted, counted_sweep, still_there)
values (:profile, :source, :definition, :accepted, :counted, :sweep, :still_there)
on conflict (profile, source, definition) do update set
    accepted = excluded.accepted, counted = excluded.counted, counted_sweep = excluded.counted_sweep,
    still_there = excluded.still_there

-- name: blow
with paused as (
    insert into scanner.pauses (profile, source, reason) values (:profile, :source, :reason) on conflict do nothing
)
insert into scanner.fuses as f (profile, source, definition, blown_at, allowed_sweep)
values (:profile, :source, :definition, :now, :allowed_sweep)
on conflict (profile, source, definition) do update set
    blown_at = excluded.blown_at, allowed_sweep = excluded.allowed_sweep, resumed_at = null, still_there = 0,
    allowed_sweep_ended_at = null

-- name: allowed_sweep_has_ended
update scanner.fuses set allowed_sweep_ended_at = :at
where profile = :profile and source = :source and definition = :definition

-- name: pending
-- The findings that have not passed the fuse, less those that a resume has allowed. What follows from
-- a change that was announced is no drift.
from scanner.rechecks, lateral (select coalesce(touched_at, created_at) as began_at) b
where profile = :profile and source = :source and definition = :definition
    and state in ('settling', 'restless', 'waiting') and found_by <> 'request'
    and (
        (began_at <= :allowed_until::timestamptz or sweep <= :allowed_sweep::bigint)
        and coalesce(seen_at <= :seen_by::timestamptz, true)
    ) is not true

-- name: crowd
-- How many have settled, counting no further than one too many. If there is room for more: when
-- the oldest began of those that are still settling and would not fit.
select settled, case when settled <= :room::bigint then (
    select began_at {pending} and {which} and state <> 'waiting' order by began_at offset greatest(:room - settled, 0) limit 1
) end
from (
    select count(*) as settled from (select {pending} and {which} and state = 'waiting' limit greatest(:room, 0) + 1) w
) counted

-- name: watched
found_by = 'watch'

-- name: neighbours
select place, state = 'waiting' as settled
from unnest(:lows::bigint[], :highs::bigint[]) stretch (low, high), lateral (
    select place, state {pending} and place between low and high and (sweep <= :sweep or state = 'waiting') offset 0
) near

-- name: changes_waiting_since
select min((select min(at) from scanner.inbox where feed = w.feed)) from scanner.watches w
where profile = :profile and source = :source

-- name: to_sample
from scanner.fuses f join unnest(:sources::text[], :definitions::text[]) s (source, definition) using (source, definition)
where f.profile = :profile and sampling and not accepted
    and not exists (select from scanner.pauses p where p.profile = f.profile and p.source = f.source)

-- name: any_to_sample
select exists (select {to_sample}) as due

-- name: next_sample
select source, table_rows, sample_keys, sample_rows, sample_findings {to_sample} limit 1

-- name: save_sample
update scanner.fuses set
    sample_keys = :keys::text[], sampling = cardinality(:keys) > 0,
    sample_rows = :rows, sample_findings = :findings, accepted = :accepted
where profile = :profile and source = :source and definition = :definition
