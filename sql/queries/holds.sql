-- name: replica_lag
-- NULL if this role cannot tell. A client that only archives WAL replays none, and is no replica.
select case when count(*) = count(state) then coalesce(
    extract(epoch from max(replay_lag) filter (where replay_lsn is not null)) > :limit::float8, false
) end
from pg_stat_replication

-- name: active_backends
select case when pg_has_role('pg_read_all_stats', 'usage') then count(*) > :limit::bigint end
from pg_stat_activity
where state = 'active' and backend_type = 'client backend' and pid <> pg_backend_pid()
