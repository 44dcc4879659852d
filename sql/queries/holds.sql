-- name: replica_lag
-- NULL if this role cannot tell. A client that only archives WAL replays none, and is no replica.
-- Nor is a logical consumer, which confirms when it likes. Only those connect to a database.
-- The one that sweeps read has a hold of its own, and is known by being nearest to :swept.
select case when count(*) = count(state) then coalesce(
    extract(epoch from max(replay_lag) filter (where replay_lsn is not null and not swept)) > :limit::float8, false
) end
from (
    select *, :swept::pg_lsn is not null and row_number() over (order by abs(replay_lsn - :swept)) = 1 as swept
    from pg_stat_replication
    where pid in (select pid from pg_stat_activity where datid is null)
) replicas

-- name: active_backends
select case when pg_has_role('pg_read_all_stats', 'usage') then count(*) > :limit::bigint end
from pg_stat_activity
where state = 'active' and backend_type = 'client backend' and pid <> pg_backend_pid()

-- name: wal_position
-- In bytes. A standby makes no WAL, so there it is what has been replayed.
select (case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_insert_lsn() end - '0/0')::bigint

-- name: archive_queue
-- NULL if this server archives nothing. History and backup files wait there too, and are no segments.
select case when current_setting('archive_mode') = 'always'
    or current_setting('archive_mode') = 'on' and not pg_is_in_recovery()
then (select count(*) from pg_ls_archive_statusdir() where name ~ '^[0-9A-F]{24}[.]ready$') end

-- name: sees_vacuums
select pg_has_role('pg_read_all_stats', 'usage')

-- name: vacuums
-- The tables that are being vacuumed, and those that they are the TOAST table or a partition of.
-- It reads the catalog, since the partition functions would wait for a lock.
with recursive running as (
    select relid from pg_stat_progress_vacuum where datname = current_database()
    union all
    select relid from pg_stat_progress_cluster where datname = current_database() and command = 'VACUUM FULL'
), tables (oid) as (
    select coalesce((
        select refobjid from pg_depend
        where classid = 'pg_class'::regclass and objid = relid and refclassid = classid and deptype = 'i'
        limit 1
    ), relid)
    from running
    union
    select inhparent from pg_inherits join tables on inhrelid = tables.oid
)
select n.nspname as schema, c.relname as name, pg_table_is_visible(c.oid) as on_search_path
from tables join pg_class c using (oid) join pg_namespace n on n.oid = c.relnamespace
