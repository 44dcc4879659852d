-- name: pending
-- OFFSET 0 keeps the look-up a probe of the primary key, whatever the statistics say.
-- The receipt is read in a step of its own: inside the probe of this partitioned table,
-- PostgreSQL 18 read it for the first owner only.
-- A worker takes only jobs that are `created` or due to `retry`. Maintenance removes one that is
-- still waiting at its `keep_until`, so a job that is not due by then may never run.
select r.owner from request r
cross join lateral (select {last_uuid} as id offset 0) receipt
cross join lateral (
    select * from {schema}job where name = {task} and id = receipt.id offset 0
) job
where job.state in ('created', 'retry') and job.data ->> 'owner' = r.owner::text
    and job.start_after <= now() + {soon} and job.keep_until > greatest(job.start_after, now())

-- name: sql
-- pg-boss has no function to enqueue with: its client copies the queue's settings into each job.
-- Versions 10, 11 and 12 have different columns for those, so the row is made from JSON, where a
-- key with no column is ignored. Such a row gets no defaults, so the plain ones are looked up.
with defaults as (
    select jsonb_object_agg(a.attname, pg_get_expr(d.adbin, d.adrelid)) as columns
    from pg_type t
    join pg_attribute a on a.attrelid = t.typrelid
    join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    where t.oid = pg_typeof(null::{schema}job) and a.atttypid = any ('{bool,int2,int4,int8}'::regtype[])
),
-- If there is no such queue, the INSERT is refused, and the request waits for a retry.
settings as (
    select (select to_jsonb(q) from {schema}queue q where name = {task}) as queue,
        -- The channel is named after the schema, in quotes unless that is a plain lower-case word.
        case when {schema_name} ~ '^[a-z_][a-z0-9_]*$' then {schema_name} else {schema_path} end as spelling
),
template as materialized (
    select queue, spelling, columns || jsonb_strip_nulls(jsonb_build_object(
        'name', {task}, 'priority', {priority}, 'state', 'created',
        'created_on', now(), 'start_after', now(),
        'keep_until', now() + coalesce(
            (queue ->> 'retention_seconds')::integer * interval '1 second',
            (queue ->> 'retention_minutes')::integer * interval '1 minute',
            interval '14 days'
        ),
        'expire_in', coalesce(queue ->> 'expire_seconds', '900') || ' seconds',
        'expire_seconds', queue -> 'expire_seconds',
        'deletion_seconds', queue -> 'deletion_seconds',
        'heartbeat_seconds', queue -> 'heartbeat_seconds',
        'retry_limit', queue -> 'retry_limit',
        'retry_backoff', queue -> 'retry_backoff',
        -- Version 10 leaves a delay unset, and then a backoff starts from one second.
        'retry_delay', coalesce(
            (queue ->> 'retry_delay')::integer, (queue ->> 'retry_backoff')::boolean::integer
        ),
        'retry_delay_max', queue -> 'retry_delay_max',
        'dead_letter', queue -> 'dead_letter',
        'policy', queue -> 'policy'
    )) as columns
    from defaults, settings
),
wanted as materialized (select gen_random_uuid() as id, {payload} as data from request r),
jobs as (
    insert into {schema}job
    select job.* from wanted, template, jsonb_populate_record(
        null::{schema}job,
        -- Most policies allow one job for each key, and count "no key" as one key. A shared key
        -- would turn other owners away, and the owner as key would turn a request away while its
        -- last job runs. So each job is its own key. `singleton` only limits what runs at once.
        columns || jsonb_build_object(
            'id', wanted.id, 'data', wanted.data,
            'singleton_key', case when queue ->> 'policy' not in ('standard', 'singleton') then wanted.id end
        )
    ) job
    returning id, data
),
-- In version 12, the workers of a queue that has `notify` listen here, and seldom poll.
woken as materialized (
    select count(pg_notify(
        'pgboss_' || left(encode(sha224(convert_to(spelling, 'UTF8')), 'hex'), 24), {task}
    )) as channels
    from template where queue -> 'notify' = 'true'
)
select data ->> 'owner' as owner, id as job_id from jobs, woken

-- name: problems
select format('pg-boss has no queue named %s: call createQueue first, or correct task', {task})
where not exists (select from {schema}queue where name = {task})
