-- name: end_backends
-- The CLI lets nobody name its connection, so that is known by what it runs, and since when.
-- It waits for each to go. One that has just gone by itself cannot be signalled, and counts too.
select coalesce(bool_and(
    pg_terminate_backend(pid, 20000) or (
        select not exists (select from pg_locks l where l.pid = a.pid)
    )
), true)
from pg_stat_activity a
where application_name in ('@effect/sql-pg', 'Supavisor')
    and usename = session_user and datname = current_database()
    and xact_start >= now() - make_interval(secs => :seconds)
    and query <> '' and strpos(:sql, query) > 0
