-- name: written
-- The rows that this connection has written and not yet reported, so only differences mean anything.
select format('%I.%I', schemaname, relname), n_tup_ins, n_tup_upd, n_tup_del
from pg_stat_xact_user_tables
where n_tup_ins + n_tup_upd + n_tup_del > 0 and schemaname !~ '^pg_temp'
    and (schemaname <> 'scanner' or relname = 'outbox')

-- name: counting
select current_setting('track_counts')::boolean

-- name: sequences
-- The lock that nextval and setval take lasts to the end of the transaction, past any savepoint.
select array(
    select format('%I.%I', nspname, relname)
    from pg_locks l join pg_class c on c.oid = l.relation join pg_namespace n on n.oid = c.relnamespace
    where l.pid = pg_backend_pid() and l.mode = 'RowExclusiveLock' and c.relkind = 'S'
)
