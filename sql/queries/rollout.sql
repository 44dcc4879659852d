-- name: reset
reset all

-- name: settings
select name, current_setting(name, true) as value from unnest(cast(:names as text[])) name

-- name: end_backends
-- Lists the backends that may be the CLI's, and signals those that are known to be. The CLI lets
-- nobody name its connection, and Supavisor gives one name to all its clients' backends, which
-- are older than the push. `began` and `stopped` are in seconds before now.
with push as (
    select now() - make_interval(secs => :began) as began,
        now() - make_interval(secs => :stopped) as stopped
),
suspect as materialized (
    select pid, application_name in ('@effect/sql-pg', 'Supavisor') and xact_start >= began and (
        -- Everyone commits, so that statement shows nothing even if the file has it.
        query !~* '^\s*(begin|commit|end|rollback)?[\s;]*$' and strpos(:sql, query) > 0
        -- This lock is asked for by the ledger's insert, and held until the commit is over.
        or pid in (
            select l.pid from pg_locks l
            where l.relation = to_regclass('supabase_migrations.schema_migrations')
                and l.database = a.datid and l.mode = 'RowExclusiveLock'
        )
    ) as known
    from pg_stat_activity a, push
    where usename = session_user and datname = current_database()
        and backend_type = 'client backend' and pid <> pg_backend_pid()
        and application_name not like 'scanner %'
        and (
            application_name = '@effect/sql-pg' and backend_start between began and stopped
            -- A file or a pooler can give the connection any name.
            or xact_start between began and stopped
        )
)
select pid, case when known then pg_terminate_backend(pid) end as signalled from suspect
