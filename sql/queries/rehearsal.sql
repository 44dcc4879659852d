-- name: written
-- The rows that this connection has written and not yet reported, so only differences mean anything.
select format('%I.%I', schemaname, relname), n_tup_ins, n_tup_upd, n_tup_del
from pg_stat_xact_user_tables
where n_tup_ins + n_tup_upd + n_tup_del > 0 and schemaname !~ '^pg_temp'
    and (schemaname <> 'scanner' or relname = 'outbox')

-- name: counting
select current_setting('track_counts')::boolean
