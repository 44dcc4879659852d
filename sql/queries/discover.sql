-- name: tables
-- The application's tables. A partition is read through the table that it belongs to.
select format('%I.%I', n.nspname, c.relname) as name, n.nspname::text as schema,
    c.relname::text as bare
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and not c.relispartition and c.relpersistence <> 't'
    and n.nspname not in ('information_schema', 'scanner') and n.nspname !~ '^pg_'
    and not exists (
        select from pg_depend
        where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e'
    )
order by n.nspname, c.relname

-- name: session
-- The database's name, and the session's time zone, in which a rollup's day may begin.
select current_database()::text, case
    when current_setting('TimeZone') ~* '^(etc/)?(utc|gmt)$' then 'UTC'
    else current_setting('TimeZone')
end

-- name: resolve
-- The full name of the table that a name means on the search path.
select format('%I.%I', n.nspname, c.relname)
from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = to_regclass(:name)

-- name: foreign_keys
select format('%I.%I', cn.nspname, c.relname) as child,
    array_agg(ca.attname::text order by k.n) as columns,
    format('%I.%I', pn.nspname, p.relname) as parent,
    array_agg(pa.attname::text order by k.n) as referenced,
    f.convalidated as validated
from pg_constraint f
join pg_class c on c.oid = f.conrelid join pg_namespace cn on cn.oid = c.relnamespace
join pg_class p on p.oid = f.confrelid join pg_namespace pn on pn.oid = p.relnamespace
cross join unnest(f.conkey, f.confkey) with ordinality k (child, parent, n)
join pg_attribute ca on ca.attrelid = c.oid and ca.attnum = k.child
join pg_attribute pa on pa.attrelid = p.oid and pa.attnum = k.parent
where f.contype = 'f' and f.conparentid = 0
group by f.oid, f.convalidated, 1, 3 order by 1, 2, 3, 5 desc, 4

-- name: facts
-- `stamped` are the columns that the database fills by itself: with the time, a serial or a UUID.
select (
    select coalesce(sum(pg_relation_size(oid)), 0)::bigint / current_setting('block_size')::integer
    from pg_class
    where oid = :table::text::regclass
        or oid in (select relid from pg_partition_tree(:table::text::regclass))
) as blocks, array(
    select attname::text from pg_attribute
    left join pg_attrdef d on d.adrelid = attrelid and d.adnum = attnum
    where attrelid = :table::text::regclass and (
        attidentity <> ''
        or pg_get_expr(d.adbin, d.adrelid) ~* 'now\(|current_|_timestamp\(|nextval\(|uuid\w*\('
    )
) as stamped

-- name: drawn
-- Blocks from all over the table, so that old and new rows have the same chance.
tablesample system ({percent}) repeatable (0)

-- name: sample
-- The rows come in an order that has nothing to do with their age, so any first few are a sample.
select scanner_drawn{values} from (
    select count(*) over () as scanner_drawn{columns} from {table} {drawn}
    order by hashtid(ctid) limit :most::bigint
) {alias}

-- name: probing
-- Each sampled row's children are looked up in an index.
set local enable_seqscan = off;
set local enable_hashjoin = off;
set local enable_mergejoin = off

-- name: scanning
-- With no index, the children of all sampled rows are found in one pass.
set local enable_nestloop = off

-- name: chosen
-- The sampled rows, as they are now.
(
    select scanner_row, scanner_found.*
    from unnest({keys}) with ordinality scanner_keys ({names}, scanner_row),
    lateral (select * from {table} where {same_key} offset 0) scanner_found offset 0
) {alias}

-- name: census_by_probes
-- How many children each sampled row has, counted by index and only up to `most`.
select scanner_row, (select count(*) from (select from {tables} where {joined} limit :most) counted)
from {chosen}

-- name: census_by_scan
-- The same in one pass over the children, for a relation that has no index.
select scanner_row, count({present}) from {chosen} left join {nested} on {joined} group by 1

-- name: parents
-- Rows that are known to have children.
select distinct {keys} from (
    select {columns} from {tables} join {table} on {joined} limit :most
) {alias}

-- name: readings
-- One statement, so what is stored and what is computed share a snapshot. Each child goes into a
-- group for each filter that it passes, so the statement grows with filters plus measures, and not
-- with their product.
select scanner_row, scanner_filter, count({present}){stored}{measures}
from {chosen} left join {nested} on {joined}
cross join lateral unnest(array_positions(array[{filters}], true)) scanner_filter
group by 1, 2{positions}

-- name: frame
-- The rows that a path leads to, each with the sampled row that it starts from.
select scanner_row{values} from {chosen} join {nested} on {joined}

-- name: of_each_row
select scanner_row{values} from {chosen}

-- name: moments
-- Each as seconds since 1970: with the session's time zone, and as a time that has no zone.
select extract(epoch from at)::float8, extract(epoch from at::timestamp)::float8
from unnest(array[{moments}]::timestamptz[]) with ordinality moments (at, n) order by n
