-- name: pending
-- OFFSET 0 keeps the look-up a probe of the primary key, whatever the statistics say.
-- A payload is any bytes, so the owner is searched for and not parsed out.
select r.owner from request r
cross join lateral (
    select * from {schema}pgqueuer where id = {last_job} offset 0
) job
where job.status = 'queued' and job.entrypoint = {task} and job.execute_after <= now() + {soon}
    and position(convert_to('"owner": ' || to_jsonb(r.owner::text)::text, 'UTF8')
        in job.payload) > 0

-- name: sql
-- PgQueuer has no function to enqueue with. Its statistics come from the log, as written here.
with jobs as (
    insert into {schema}pgqueuer (entrypoint, priority, status, payload)
    select {task}, {priority}, 'queued', convert_to({payload}::text, 'UTF8') from request r
    returning id, entrypoint, priority, status, payload
),
logged as (
    insert into {schema}pgqueuer_log (job_id, entrypoint, priority, status)
    select id, entrypoint, priority, status from jobs
)
select convert_from(payload, 'UTF8')::jsonb ->> 'owner' as owner, id as job_id from jobs
