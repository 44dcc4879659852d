-- name: due
from scanner.outbox
where profile = :profile and next_attempt_at <= coalesce(:due_by::timestamptz, :now)

-- name: any_due
-- EXISTS would drop the order, and with it the index.
select (select true {due} order by next_attempt_at limit 1) as due,
    exists (select from scanner.pauses where profile = :profile and source = '(relay)') as stopped

-- name: oldest
select id, in_doubt {due} order by next_attempt_at, id limit (select :size::bigint)
for update skip locked

-- name: probe
-- One of the newest, so that a run of jobs which the endpoint refuses cannot make it look down.
select id, in_doubt from (
    select id, in_doubt, attempts {due} order by next_attempt_at desc, id desc limit 100
    for update skip locked
) newest
order by attempts, random() limit 1

-- name: claim
-- A claim is a lease, since no transaction may stay open while the job is sent. The message's id
-- holds the row's time too, so that it is not used again after a new install.
-- The ids go in an array, here and below, since a join could be planned to read the whole outbox.
with chosen as materialized ({chosen})
update {outbox} o set
    lease = :lease, in_doubt = true,
    held_until = :now::timestamptz + make_interval(secs => :seconds),
    next_attempt_at = :now::timestamptz + make_interval(secs => :seconds)
where o.id = any (array(select id from chosen))
returning o.id, md5(concat_ws(' ', o.id, extract(epoch from created_at)))::uuid::text,
    owner_id, payload::text, attempts, o.id = any (array(select id from chosen where in_doubt))

-- name: delivered
delete from {outbox} where id = any (:ids::bigint[])

-- name: returned
-- With no error, the job was never tried. One whose lease has passed to another relay is left to it.
update {outbox} o set
    lease = null, in_doubt = q.in_doubt,
    attempts = attempts + (q.error is not null)::integer,
    last_error = coalesce(q.error, last_error),
    held_until = now() + make_interval(secs => q.wait),
    next_attempt_at = case when q.error is null then least(created_at, now()) else greatest(
        now() + scanner.backoff(attempts + 1), now() + make_interval(secs => q.wait)
    ) end
from unnest(:ids::bigint[], :errors::text[], :waits::float8[], :doubts::boolean[]) q (id, error, wait, in_doubt)
where o.id = any (:ids::bigint[]) and o.id = q.id and o.lease = :lease

-- name: hurry
update scanner.outbox set next_attempt_at = greatest(now(), held_until)
where id = any (array(
    select id from scanner.outbox
    where profile = :profile and attempts > 0 and next_attempt_at > greatest(now(), held_until)
    for update skip locked
))

-- name: left
-- Of the jobs that were there at a moment: how many are left, and whether any may yet be sent.
select count(*), coalesce(bool_or(lease is not null or next_attempt_at <= :moment), false), max(last_error),
    (select reason from scanner.pauses where profile = :profile and source = '(relay)')
from scanner.outbox where profile = :profile and created_at <= :moment

-- name: expire
-- A lease that has run out belongs to a relay that died.
update scanner.outbox set lease = null, next_attempt_at = least(created_at, now())
where id = any (array(
    select id from scanner.outbox
    where profile = :profile and lease is not null and held_until <= now()
    for update skip locked
))
