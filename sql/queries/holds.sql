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
