-- name: pending
-- OFFSET 0 keeps the look-up a probe of the primary key, whatever the statistics say.
-- The public `jobs` view has no payload. A job is available unless it is running or dead.
select r.owner from request r
cross join lateral (
    select * from {schema}_private_jobs where id = {last_job} offset 0
) job
where job.is_available and job.run_at <= now() + {soon} and job.payload ->> 'owner' = r.owner::text
    and job.task_id = (select id from {schema}_private_tasks where identifier = {task})

-- name: sql
select job.payload ->> 'owner' as owner, job.id as job_id
from {schema}add_jobs(array(
    select row(
        {task}, {payload}::json, {queue_name}, null, null, null, {priority}, null
    )::{schema}job_spec
    from request r
)) job
