-- name: pending
-- OFFSET 0 keeps the look-up a probe of the primary key, whatever the statistics say.
-- A snoozed job is `scheduled`, and a failed one `retryable`: Oban makes both `available` when
-- they are due. It never starts a job that is `suspended` or has no attempt left.
-- Its times are in UTC, with no zone.
select r.owner from request r
cross join lateral (select {last_job} as id offset 0) receipt
cross join lateral (
    select * from {schema}oban_jobs where id = receipt.id offset 0
) job
where job.state in ('available', 'scheduled', 'retryable') and job.attempt < job.max_attempts
    and job.scheduled_at <= timezone('UTC', now()) + {soon}
    and job.worker = {task} and job.queue = coalesce({queue_name}, 'default')
    and job.args ->> 'owner' = r.owner::text

-- name: sql
-- A worker's `unique` option is applied by Oban's client as it inserts, and so not to these jobs.
-- The client also wakes the queue, as here. PostgreSQL sends equal notifications once, at commit.
with jobs as (
    insert into {schema}oban_jobs (state, worker, queue, priority, args)
    select 'available', {task}, coalesce({queue_name}, 'default'), {priority}, {payload} from request r
    returning id, args, pg_notify({schema_name} || '.oban_insert', jsonb_build_object('queue', queue)::text)
)
select args ->> 'owner' as owner, id as job_id from jobs
