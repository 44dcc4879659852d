-- name: environment
-- The server's version, memory settings and times of ANALYZE, which a rollout's timings depend on.
select jsonb_build_object(
    'server_version', current_setting('server_version'),
    'memory_settings', (
        select jsonb_object_agg(name, current_setting(name))
        from unnest(array[
            'shared_buffers', 'effective_cache_size', 'work_mem', 'maintenance_work_mem'
        ]) as name
    ),
    'last_analyze', (
        select coalesce(jsonb_object_agg(
            format('%I.%I', schemaname, relname), greatest(last_analyze, last_autoanalyze)
        ), '{}')
        from pg_stat_user_tables
    )
)

-- name: cache
select blks_hit, blks_read from pg_stat_database where datname = current_database()

-- name: sees_others
-- Whether this role can see what other roles' backends are running.
select pg_has_role('pg_read_all_stats', 'usage') and current_setting('track_activities')::boolean

-- name: lock_waits
-- Each backend of this database that is waiting for a lock, for how long, and one that blocks it.
select
    -- waitstart is null for a moment after a wait begins.
    coalesce(extract(epoch from clock_timestamp() - l.waitstart) * 1000, 0)::float8 as ms,
    coalesce(extract(epoch from clock_timestamp() - w.query_start) * 1000, 0)::float8
        as activity_ms,
    l.mode,
    -- A wait for a row is a wait for a transaction. The waiter's tuple lock names the table.
    coalesce(l.relation, (
        select min(t.relation) from pg_locks t where t.pid = w.pid and t.locktype = 'tuple'
    ))::regclass::text as relation,
    w.pid as waiter_pid, w.application_name as waiter_name, w.query as waiter_query,
    b.pid as blocker_pid, b.application_name as blocker_name, b.query as blocker_query
from pg_stat_activity w
join pg_locks l on l.pid = w.pid and not l.granted
left join lateral (
    select a.pid, a.application_name, a.query
    from pg_stat_activity a
    where a.pid in (select unnest(pg_blocking_pids(w.pid)))
    -- Prefer the holder to those who are only ahead in the queue.
    order by a.wait_event_type is not distinct from 'Lock', a.xact_start
    limit 1
) b on true
where w.datname = current_database() and w.wait_event_type = 'Lock'

-- name: ledger_exists
select to_regclass('supabase_migrations.schema_migrations') is not null

-- name: ledger
-- The versions of the migrations that the Supabase CLI has applied.
select version::text from supabase_migrations.schema_migrations

-- name: limits
select set_config('statement_timeout', :statement_ms, true),
    set_config('lock_timeout', :lock_ms, true)

-- name: digest_settings
-- A migration may change the defaults that decide how values print. With row_security off, a
-- policy that would hide rows raises an error.
select set_config('timezone', 'UTC', true), set_config('datestyle', 'ISO', true),
    set_config('intervalstyle', 'postgres', true), set_config('extra_float_digits', '3', true),
    set_config('bytea_output', 'hex', true), set_config('row_security', 'off', true)

-- name: digest
-- A sum needs no order and no memory, and equal rows do not cancel out as they would with XOR.
select count(*) as rows,
    coalesce(sum(('x' || left(hash, 16))::bit(64)::bigint), 0) || '/'
        || coalesce(sum(('x' || right(hash, 16))::bit(64)::bigint), 0) as digest
from (
    select encode(sha256(convert_to(row({columns})::text, 'UTF8')), 'hex') as hash
    from {table}
    -- This keeps the planner from computing each hash twice.
    offset 0
) hashes
