-- A reference's statements. scanner_p<n> is column n of the parent, as the reference names it.

-- name: parents
-- A subquery, so that `to_where` sees the parent alone, also in a table that refers to itself.
(select {columns} from {parent} where {to_where}) scanner_parent

-- name: orphaned
{refers} and not exists (select from {parents} where {matching})

-- name: orphaned_remotely
-- A foreign table is asked once for all of a page's values, and not for each row or for all its own.
{refers} and ({ours}) not in (select {theirs} from {parents} where {wanted})

-- name: wanted
{theirs} = any (array(select distinct {ours} from {table} where {table_rows} and {where} and {refers}))

-- name: expected
-- The formula of a referring column.
case when {orphaned} then null else {column} end

-- name: converted
-- The rows that `where` leaves out may hold what the parent's type cannot.
cast(case when {where} then {column} end as {type})

-- name: orphans
-- As `compared` in declared.sql, for the orphans alone, so that it is planned as an anti-join.
select {columns}, {kind}::text as scanner_kind, false as scanner_guarded
from {table} where {table_rows} and {where} and {orphaned}

-- name: examine
select {examined} as examined, false as repeats, 0 as joined,
    coalesce(array_length(found, 1), 0) as found, found[1 : :most] as findings
from (
    select array_agg(array[{owner}, {detail}, {fingerprint}, {key}, scanner_kind, 'false'] {order}) as found
    from ({compared}) scanner_rows where {chosen}
) totals

-- name: count
(select count(*) from {table} where {table_rows} and {where})

-- name: by_hashing
set local enable_hashjoin = on;
set local enable_mergejoin = off;
set local enable_nestloop = off

-- name: hashed
-- Another text, because a prepared statement keeps its plan when the planner's settings change.
{statement} where true

-- name: behind
-- The parent, and the relations that hold its rows: those of a view, partitions and heirs.
with recursive behind (oid) as (
    select :parent::oid
    union
    select next from behind b, lateral (
        select inhrelid from pg_inherits where inhparent = b.oid
        union all
        select refobjid from pg_rewrite r
        join pg_class v on v.oid = ev_class and relkind = 'v'
        join pg_depend on (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
        where ev_class = b.oid
    ) found (next)
)
select oid from behind

-- name: kinds
-- Whether any of those is foreign, is a materialized view, or holds the referring table's rows.
select bool_or(relkind = 'f') as remote, bool_or(relkind = 'm') as materialized, bool_or(
    oid = :table::oid or oid in (select relid from pg_partition_ancestors(:table::oid::regclass))
    or oid in (select relid from pg_partition_tree(:table::oid::regclass))
) as own
from pg_class where oid = any (array({behind}))

-- name: writers
-- The open transactions of others that have written any of those.
select array(
    select distinct case when pid is null then 'prepared' else virtualtransaction end from pg_locks
    where locktype = 'relation' and mode = 'RowExclusiveLock' and granted
        and pid is distinct from pg_backend_pid() and relation = any (array({behind}))
        and database = (select oid from pg_database where datname = current_database())
)

-- name: update_cascades
-- The tables whose rows a change of these columns would change, through a foreign key.
select array(
    select distinct c.conrelid::regclass::text from pg_constraint c
    join pg_attribute a on a.attrelid = c.confrelid and a.attnum = any (c.confkey)
    where c.contype = 'f' and c.confupdtype in ('c', 'n', 'd') and a.attname = any (:columns::text[]::name[]) and (
        c.confrelid = :table::text::regclass
        or c.confrelid in (select relid from pg_partition_tree(:table::text::regclass))
        or c.confrelid in (select relid from pg_partition_ancestors(:table::text::regclass))
    )
    order by 1
)

-- name: delete_triggers
-- The application's triggers and rules that a delete from the table sets off. 8 is the bit for DELETE.
with tables (oid) as (
    select :table::text::regclass::oid union select relid::oid from pg_partition_tree(:table::text::regclass)
)
select array(
    select 'trigger ' || quote_ident(tgname) from pg_trigger join tables t on t.oid = tgrelid
    where not tgisinternal and tgenabled in ('O', 'A') and tgtype & 8 <> 0
        and not starts_with(tgname, 'scanner_watch_')
    union
    select 'rule ' || quote_ident(rulename) from pg_rewrite join tables t on t.oid = ev_class
    where ev_type = '4' and ev_enabled in ('O', 'A')
    order by 1
)

-- name: foreign_key
-- The foreign key that already ties these columns to the parent, a validated one first.
select quote_ident(conname) as name, convalidated as validated from pg_constraint c
where contype = 'f' and conrelid = :table and confrelid = :parent and array(
    select attname::text from pg_attribute where attrelid = conrelid and attnum = any (conkey) order by 1
) = array(select name collate "C" from unnest(:columns::text[]) name order by 1)
order by convalidated desc limit 1

-- name: free_name
-- A name for a new foreign key, as PostgreSQL would choose it.
select quote_ident(name) from generate_series(0, 99) n, concat(:stem::text, '_fkey', nullif(n, 0)) name
where not exists (select from pg_constraint where conrelid = :table and conname = name::name)
order by n limit 1

-- name: any_orphan
select exists ({compared})

-- name: briefly
set local statement_timeout = '2s'

-- name: version
select current_setting('server_version_num')::integer / 10000
