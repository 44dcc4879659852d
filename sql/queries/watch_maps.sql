-- Working out what `watch = true` watches, and following its joins.

-- name: plain_planner
-- The plan is only read. With these it has every table, and each condition stands on a scan or a
-- join as it was written, whatever the indexes and statistics are.
select set_config(name, 'off', true) from unnest(array[
    'enable_indexscan', 'enable_indexonlyscan', 'enable_bitmapscan', 'enable_tidscan', 'enable_hashjoin',
    'enable_mergejoin', 'enable_material', 'enable_memoize', 'enable_partition_pruning',
    'enable_partitionwise_join', 'enable_partitionwise_aggregate', 'constraint_exclusion', 'jit'
]) name;
set local enable_seqscan = on;
set local enable_nestloop = on;
set local max_parallel_workers_per_gather = 0

-- name: scanned
-- The table that each scan belongs to, which for a partition is its root, and why it can have no triggers.
select alias, format('%I.%I', home.nspname, c.relname) as name, case
    when c.relkind = 'f' then 'a foreign table'
    when c.relkind = 'm' then 'a materialized view'
    when c.relkind not in ('r', 'p') then 'not a table'
    when home.nspname in ('pg_catalog', 'information_schema', 'scanner') then 'not one of the application''s tables'
    when c.relkind = 'r' and exists (select from pg_inherits where c.oid in (inhparent, inhrelid))
        then 'in an inheritance tree'
    when c.relkind = 'p' and exists (
        select from pg_partition_tree(c.oid) join pg_class k on k.oid = relid where k.relkind = 'f'
    ) then 'a table with a foreign partition'
end as unfit
from unnest(:aliases::text[], :schemas::text[], :names::text[]) scan (alias, schema, relation)
join pg_namespace n on n.nspname = schema::name
join pg_class scanned on (scanned.relnamespace, scanned.relname) = (n.oid, relation::name)
join pg_class c on c.oid = coalesce(pg_partition_root(scanned.oid), scanned.oid)
join pg_namespace home on home.oid = c.relnamespace

-- name: named
-- The relations and functions, other than those known, that these words may name.
select c.oid, case when relkind = 'v' then pg_get_viewdef(c.oid) end as definition
from pg_class c join pg_namespace n on n.oid = relnamespace
where relname = any (:words::text[]::name[]) and relkind in ('r', 'p', 'v', 'm', 'f') and c.oid <> all (:known::oid[])
    and (pg_table_is_visible(c.oid) or nspname = any (:words::text[]::name[]))
union all
select p.oid, concat(prosrc, ' ', pg_get_function_sqlbody(p.oid))
from pg_proc p join pg_namespace n on n.oid = pronamespace
where proname = any (:words::text[]::name[]) and nspname <> 'pg_catalog' and p.oid <> all (:known::oid[])
    and (pg_function_is_visible(p.oid) or nspname = any (:words::text[]::name[]))

-- name: hiding
-- Of the functions that a plan still calls, those that may read a table. An immutable one is
-- believed unless its body looks like a query, and so is an extension's stable one, such as unaccent.
select array(
    select distinct format('%I()', proname) from pg_proc p join pg_language l on l.oid = prolang
    where proname = any (:called::text[]::name[]) and case
        when pronamespace = 'pg_catalog'::regnamespace then proname ~ '_to_xml|^ts_stat$'
        when p.oid <> all (:named::oid[]) then false
        when lanname in ('c', 'internal') then provolatile = 'v' or proname ~ '^(crosstab|connectby)'
        else provolatile <> 'i' or concat(prosrc, ' ', pg_get_function_sqlbody(p.oid)) ~* E'\\mselect\\M.*\\mfrom\\M|\\mexecute\\M'
    end
    order by 1
)

-- name: loose_collations
select oid::regcollation::text as shown, collname::text as name from pg_collation where not collisdeterministic

-- name: stamp
select encode(sha256(convert_to(concat(
    :definition::text,
    (
        select string_agg(concat(
            c.oid, relnamespace, ' ', (select nspname from pg_namespace where oid = relnamespace), relname, relhassubclass,
            (select string_agg(ev_action::text, '' order by rulename) from pg_rewrite where ev_class = c.oid),
            (
                select string_agg(concat(attname, atttypid, attcollation), ' ' order by attnum)
                from pg_attribute where attrelid = c.oid
            ),
            -- A join to a unique key that nothing else uses is left out of a plan.
            (select sum(indexrelid::bigint) from pg_index where indrelid = c.oid and indisunique)
        ), ' ' order by c.oid)
        from pg_class c where c.oid = any (:objects::oid[])
    ),
    (
        select string_agg(concat(oid, proname, provolatile, prosrc, prosqlbody), ' ' order by oid)
        from pg_proc where oid = any (:objects::oid[])
    )
), getdatabaseencoding())), 'hex')

-- name: installed
select installed -> 'map' from scanner.watches where profile = :profile and source = :source

-- name: hop
-- Each of some values, with each next value that it leads to. There may be at most :most of them.
select scanner_sought.value, {next_text} from unnest(:values::text[]) scanner_sought (value)
join {table} scanner_row on {matches}, lateral (select {next_values}) scanner_next (value)
where scanner_next.value is not null limit :most

-- name: has_index
-- Whether an index begins with this column.
select exists (
    select from pg_index join pg_attribute on attrelid = indrelid and attnum = indkey[0]
    join pg_class i on i.oid = indexrelid join pg_am am on am.oid = i.relam
    where indrelid = :oid and attname = :column and indisvalid and indpred is null
        and (not :is_array::boolean or amname in ('gin', 'gist'))
)
