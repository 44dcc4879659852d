-- name: pending
-- OFFSET 0 keeps the look-up a probe of the primary key, whatever the statistics say.
select r.owner from request r
cross join lateral (
    select * from {schema}procrastinate_jobs where id = {last_job} offset 0
) job
where job.status = 'todo' and job.task_name = {task}
    and job.queue_name = coalesce({queue_name}, 'default')
    and coalesce(job.scheduled_at, now()) <= now() + {soon}
    and job.args ->> 'owner' = r.owner::text

-- name: sql
-- Procrastinate's function and triggers find their tables on the search path, so its schema goes
-- first for this one call. Each step reads the one before, which fixes their order.
with jobs as materialized (
    select r.owner, {payload} as args, row_number() over () as position from request r
),
saved as materialized (select current_setting('search_path') as path),
switched as materialized (
    select path, set_config('search_path', concat_ws(',', {schema_path}, nullif(path, '')), true)
    from saved
),
deferred as materialized (
    select path, {schema}procrastinate_defer_jobs_v1(array(
        select row(
            coalesce({queue_name}, 'default'), {task}, {priority}, null, null, args, null
        )::{schema}procrastinate_job_to_defer_v1
        from jobs order by position
    )) as ids
    from switched
),
restored as materialized (select ids, set_config('search_path', path, true) from deferred)
select jobs.owner, job.id as job_id
from restored
cross join unnest(ids) with ordinality job (id, position)
join jobs using (position)
