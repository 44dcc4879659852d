-- Times that a wrong clock has left too far ahead. A backoff is at most 15 minutes, and a midnight
-- at most two days away. Infinity is left alone, since only a person sets it.

-- name: cursors
from scanner.cursors where profile = :profile and (
    next_attempt_at > :now::timestamptz + interval '16 minutes'
    or greatest(last_finished_at, last_started_at, sweep_started_at) > :now::timestamptz + interval '1 minute'
)

-- name: retries
from scanner.retries where profile = :profile
    and next_attempt_at > :now::timestamptz + interval '16 minutes' and next_attempt_at < 'infinity'

-- name: catalog
from scanner.catalog where profile = :profile
    and next_attempt_at > :now::timestamptz + interval '16 minutes' and next_attempt_at < 'infinity'

-- name: rechecks
from scanner.rechecks where profile = :profile and source = any (:sources::text[])
    and due_at > :now::timestamptz + interval '16 minutes' + make_interval(secs => :settle)

-- name: outbox
-- An endpoint may ask for a wait of an hour.
from scanner.outbox where profile = :profile and next_attempt_at > :now::timestamptz + interval '2 hours'

-- name: rollovers
from scanner.rollovers where profile = :profile
    and next_refresh_at > :now::timestamptz + interval '3 days' and next_refresh_at < 'infinity'

-- name: reset_cursors
-- When those sweeps really began is unknown, so the coverage is too, until the next one ends.
next_attempt_at = null,
last_finished_at = case when last_finished_at <= :now then last_finished_at end,
last_started_at = case when last_started_at <= :now then last_started_at end,
sweep_started_at = case when sweep_started_at <= :now then sweep_started_at end

-- name: reset_retries
next_attempt_at = :now, created_at = least(created_at, :now)

-- name: reset_catalog
next_attempt_at = :now

-- name: reset_rechecks
due_at = :now::timestamptz + make_interval(secs => :settle), created_at = least(created_at, :now),
verify_until = case when verify_until is not null then :now::timestamptz + (verify_until - created_at) end

-- name: reset_outbox
next_attempt_at = :now, held_until = null

-- name: reset_rollovers
next_refresh_at = :now

-- name: any
exists (select {rows})

-- name: reset
update scanner.{table} set {assignments}
where ctid = any (array(select ctid {rows} limit (select :size::bigint) for no key update skip locked))
returning 1
