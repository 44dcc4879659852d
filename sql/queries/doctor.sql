-- name: plain_page
-- Stands in for `page` when a check is only planned, and not run.
page as (select {carried} from {table})

-- name: result
-- A hook with all of its result, so that the names and types of its columns can be read.
{hook}
select * from scanner_result

-- name: read
select from {table} where {where}

-- name: explain
explain (verbose, format json) {statement}

-- name: measure
explain (analyze, timing off, verbose, format json) {statement}

-- name: indexes_only
-- A scan or a sort that is left in the plan after this is one that no index can replace.
set local enable_seqscan = off;
set local enable_bitmapscan = off;
set local enable_sort = off;
set local enable_hashjoin = off;
set local enable_mergejoin = off

-- name: row_by_row
-- With no room to hash a subquery, the plan shows the condition that ties it to each row.
set local enable_hashagg = off;
set local work_mem = '64kB';
set local hash_mem_multiplier = 1

-- name: proving
-- Lets the planner drop a scan whose conditions contradict each other. See `outside_index`.
set local constraint_exclusion = on

-- name: type
-- A type's name and category, given either its OID or its name.
select format_type(oid, null) as name, typcategory::text as category from pg_type
where oid = coalesce(:oid::oid, :name::text::regtype)

-- name: size
-- A table that was never analysed is taken to have 50 rows to a block. The name and the kind are
-- those of a partition's whole table. `leading` is the index's first column, unless an expression.
select format('%I.%I', n.nspname, whole.relname) as name, whole.relkind::text as kind,
    case when c.reltuples > 0 then c.reltuples else pg_relation_size(c.oid) / 8192 * 50 end::bigint
        as rows,
    exists (select from pg_stats where schemaname = :schema::text and tablename = c.relname)
        as analysed,
    (
        select quote_ident(a.attname) from pg_index i
        join pg_class named on named.oid = i.indexrelid and named.relname = :index::text
        join pg_am am on am.oid = named.relam and am.amname = 'btree'
        join pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[0]
        where i.indrelid = c.oid
    ) as leading
from pg_class c
join pg_namespace own on own.oid = c.relnamespace
join pg_class whole on whole.oid = coalesce(pg_partition_root(c.oid), c.oid)
join pg_namespace n on n.oid = whole.relnamespace
where own.nspname = :schema::text and c.relname = :name::text

-- name: leads_an_index
-- One that orders all rows by the column's own collation: on the table, or on each partition.
select bool_and(exists (
    select from pg_index i
    join pg_class c on c.oid = i.indexrelid
    join pg_am am on am.oid = c.relam and am.amname = 'btree'
    join pg_opclass o on o.oid = i.indclass[0] and o.opcdefault
    join pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[0]
    where i.indrelid = part.oid and i.indisvalid and i.indpred is null
        and quote_ident(a.attname) = :column and i.indcollation[0] = a.attcollation
))
from pg_class part where relkind <> 'p' and (
    oid = :table::text::regclass or oid in (select relid from pg_partition_tree(:table::text::regclass))
)

-- name: is_text
-- So that an index on the column serves its cast to text too.
select coalesce(nullif(t.typbasetype, 0), t.oid) in ('text'::regtype, 'varchar'::regtype)
from pg_attribute a join pg_type t on t.oid = a.atttypid
where a.attrelid = :table::text::regclass and quote_ident(a.attname) = :column

-- name: predicates
-- Those of the partial indexes that start with this column.
select pg_get_expr(indpred, indrelid) from pg_index
where indrelid = :table::text::regclass and indisvalid and indpred is not null
    and pg_get_indexdef(indexrelid, 1, false) = :column

-- name: outside_index
-- The planner drops the scan if it can prove that no row passes `where` and fails the predicate.
select from {table} where {where} and not ({predicate})

-- name: unlike_index
-- The planner drops the scan if the two are the same expression, and that is immutable.
select from {table} where coalesce({where}, false) and not coalesce({predicate}, false)

-- name: session
-- A role's settings are those of the role that logged in.
select current_setting('default_transaction_read_only')::boolean as read_only,
    pg_is_in_recovery() as standby, source, quote_ident(session_user) as login,
    quote_ident(current_database()) as database
from pg_settings where name = 'default_transaction_read_only'

-- name: role
select quote_ident(current_user)

-- name: stray_changes
-- Catalog changes that were reported for a profile that is not registered.
select profile, count(*) from scanner.catalog_inbox
where profile not in (select profile from scanner.profiles)
group by profile order by profile limit 10

-- name: time_zone
select current_setting('TimeZone')

-- name: stable_names
-- A built-in function that depends on a setting is STABLE.
select oid::bigint, proname::text from pg_proc
where oid = any (:oids::bigint[]::oid[]) and pronamespace = 'pg_catalog'::regnamespace and provolatile = 's'

-- name: any_timestamptz
-- Whether one of these columns holds a timestamptz, or a function of one of these names gives one.
select exists (
    select from unnest(:schemas::text[], :tables::text[], :columns::text[]) r (schema, relation, name)
    join pg_namespace n on nspname = schema::name
    join pg_class c on (c.relnamespace, c.relname) = (n.oid, relation::name)
    join pg_attribute on attrelid = c.oid and attname = name::name
    join pg_type t on t.oid = atttypid
    where 'timestamptz'::regtype::oid in (t.oid, typbasetype, typelem) or t.oid = 'tstzrange'::regtype
) or exists (
    select from pg_proc
    where proname = any (:functions::text[]::name[]) and prorettype = 'timestamptz'::regtype
        and pronamespace <> 'pg_catalog'::regnamespace
)

-- name: foreign
-- Whether the planner asks the other server what a statement would cost. The table's option comes first.
select c.oid::regclass::text as name, fdwhandler::regproc::text like '%postgres_fdw_handler' as is_postgres,
    coalesce(its.value, servers.value, 'false')::boolean as asks, its.value is not null as has_option
from pg_class c
join pg_foreign_table t on t.ftrelid = c.oid
join pg_foreign_server s on s.oid = t.ftserver
join pg_foreign_data_wrapper w on w.oid = s.srvfdw
left join pg_options_to_table(t.ftoptions) its (name, value) on its.name = 'use_remote_estimate'
left join pg_options_to_table(s.srvoptions) servers (name, value) on servers.name = 'use_remote_estimate'
where c.relname = :name and c.relnamespace = (select oid from pg_namespace where nspname = :schema)
