-- name: begin
-- All settings are local to the transaction, so a pooler may hand the connection to anyone.
-- The four output formats make a key's text read back the same under any role's defaults.
-- TimeZone is left alone unless a profile names one: hooks must see the application's current_date.
-- The TCP settings end a backend whose client has vanished, or has stopped reading a result.
begin isolation level read committed {access};
set local statement_timeout = {statement_timeout};
set local lock_timeout = {lock_timeout};
set local idle_in_transaction_session_timeout = {idle_timeout};
set local tcp_user_timeout = {link_timeout};
set local tcp_keepalives_idle = 2;
set local tcp_keepalives_interval = 1;
set local row_security = off;
set local jit = off;
set local max_parallel_workers_per_gather = 0;
set local datestyle = 'ISO';
set local intervalstyle = 'postgres';
set local bytea_output = 'hex';
set local extra_float_digits = 1

-- name: limit_total
-- PostgreSQL 17 and later can end the transaction whatever the client is doing.
set local transaction_timeout = {timeout}

-- name: check_deferred
-- SET CONSTRAINTS outlives a release, so it runs in a savepoint that is rolled back.
savepoint scanner_deferred;
set constraints all immediate;
rollback to savepoint scanner_deferred;
release savepoint scanner_deferred

-- name: set_zone
-- Gives the zone that it replaces.
select replaced, set_config('TimeZone', :zone, true)
from (select current_setting('TimeZone') as replaced offset 0) before

-- name: leave_schema
set local search_path to default;
set local scanner.schema = ''

-- name: enter_schema
-- The role's own path follows the tenant's schema, so that shared tables are still found.
set local search_path to default;
select set_config('scanner.schema', {schema}, true),
    set_config('search_path', concat_ws(', ', quote_ident({schema}), nullif(current_setting('search_path'), '')), true)
