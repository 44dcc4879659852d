-- Comparing a standby with its primary. Any role may run these.

-- name: identity
(select system_identifier from pg_control_system()) as cluster,
(select oid from pg_database where datname = current_database()) as database_oid,
current_database()::text as database,
current_schemas(false)::text[] as search_path

-- name: primary
-- What was committed before `now` is in the WAL before `inserted`. On a quiet server the last of that
-- may stay unsent for a while, but even an asynchronous commit is flushed within three delays.
select {identity}, now(), current_setting('TimeZone') as time_zone,
    pg_current_wal_insert_lsn() as inserted, pg_current_wal_flush_lsn() as flushed,
    now() - 3 * current_setting('wal_writer_delay')::interval as flushed_by,
    ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::integer as timeline

-- name: standby
-- It takes the primary's time zone, so that a check sees the same dates on both.
select {identity}, pg_is_in_recovery() as in_recovery,
    pg_last_wal_replay_lsn() as replayed, pg_last_xact_replay_timestamp() as last_commit,
    case when pg_is_in_recovery() then pg_is_wal_replay_paused() end as paused,
    exists (select from pg_stat_wal_receiver) as receiving,
    (select min_recovery_end_timeline from pg_control_recovery()) as timeline,
    set_config('TimeZone', :time_zone, true)
