-- name: stamp
-- It changes with the table that a name means, with any of its columns, and with its indexes.
concat_ws(' ', {oid}::oid,
    (select sum(xmin::text::bigint) from pg_attribute where attrelid = {oid}),
    (select sum(indexrelid::bigint) from pg_index where indrelid = {oid} and indisvalid)
)

-- name: unchanged
-- Whether each of these tables still has the stamp that it had when it was read.
select coalesce(bool_and(stamp = {stamp}), true)
from unnest(:tables::text[], :stamps::text[]) known (name, stamp), to_regclass(name) meant

-- name: table
-- The table that a name means on the search path. `inherited` says that others inherit from it.
select c.oid, format('%I.%I', n.nspname, c.relname) as name, c.relkind::text as kind,
    quote_ident(c.relname) as alias, {stamp} as stamp,
    c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid) as inherited,
    has_table_privilege(c.oid, 'select') as readable
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = to_regclass(:name)

-- name: columns
-- A domain is followed down to its base type. The type's length is left out, since a cast to
-- varchar(n) cuts a longer value short without a word; a numeric's scale decides its text.
with recursive typed as (
    select attnum, atttypid as type, atttypmod as modifier from pg_attribute
    where attrelid = :oid and attnum > 0 and not attisdropped
    union all
    select attnum, t.typbasetype, t.typtypmod
    from typed join pg_type t on t.oid = typed.type and t.typtype = 'd'
)
select a.attname::text as name, quote_ident(a.attname) as quoted, a.attnotnull as not_null,
    format_type(t.oid, case when t.oid = 'numeric'::regtype then modifier else -1 end) as type,
    t.oid <> a.atttypid as domain, t.oid as type_oid, format_type(t.oid, modifier) as full_type,
    t.typcategory = 'A' as is_array, coalesce(element.typcategory, t.typcategory)::text as category,
    nullif(a.attcollation, 0)::regcollation::text as collation, a.attgenerated <> '' as generated,
    case when t.typcategory = 'S' and modifier > 4 then modifier - 4 end as length,
    (
        select opcnamespace::regnamespace::text from pg_opclass
        where opcmethod = (select oid from pg_am where amname = 'btree')
            and opcintype = t.oid and opcdefault
            and (select nspname from pg_namespace where oid = opcnamespace)
                <> all (current_schemas(true))
    ) as hidden_schema
from typed
join pg_type t on t.oid = typed.type and t.typtype <> 'd'
join pg_attribute a on a.attrelid = :oid and a.attnum = typed.attnum
left join pg_type element on element.oid = t.typelem and t.typcategory = 'A'
order by a.attnum

-- name: indexes
-- The valid B-tree indexes. A column's name is null where the index is on an expression or has
-- an operator class whose order is not the type's own.
-- Subqueries stand in for joins, which would take longer to plan than to run, in every tenant.
select i.indisprimary as primary, i.indisunique as unique, i.indpred is not null as partial,
    -- The column is new in PostgreSQL 15.
    to_jsonb(i) @> '{"indnullsnotdistinct": true}' as nulls_equal, keys.*
from pg_index i, lateral (
    select array_agg((
            select a.attname::text from pg_opclass o
            where o.oid = i.indclass[n] and o.opcdefault and o.oid = coalesce((
                select oid from pg_opclass
                where opcmethod = o.opcmethod and opcintype = a.atttypid and opcdefault
            ), o.oid)
        ) order by n) as columns,
        array_agg(i.indoption[n]::integer order by n) as directions,
        array_agg(
            case when i.indcollation[n] <> a.attcollation
            then i.indcollation[n]::regcollation::text end order by n
        ) as collations,
        array_agg((
            select oid from pg_collation where oid = i.indcollation[n] and not collisdeterministic
        ) order by n) as loose_collations
    from generate_series(0, i.indnkeyatts - 1) n
    left join pg_attribute a on a.attrelid = :oid and a.attnum = i.indkey[n]
) keys
where i.indrelid = :oid and i.indisvalid
    and (select relam from pg_class where oid = i.indexrelid)
        = (select oid from pg_am where amname = 'btree')
order by i.indisprimary desc, i.indexrelid

-- name: cascades
-- The foreign keys through which a delete changes other rows, each with a test for such rows.
select c.conrelid as child_oid, c.conkey as child_columns, c.conrelid::regclass::text as child, format(
    'exists (select from %s scanner_child where %s)', c.conrelid::regclass,
    string_agg(format('scanner_child.%I = %s.%I', ca.attname, :alias::text, pa.attname), ' and ')
) as has_children
from pg_constraint c
cross join unnest(c.conkey, c.confkey) k (child, parent)
join pg_attribute ca on ca.attrelid = c.conrelid and ca.attnum = k.child
join pg_attribute pa on pa.attrelid = c.confrelid and pa.attnum = k.parent
where c.contype = 'f' and c.confdeltype in ('c', 'n', 'd') and c.conparentid = 0 and (
    c.confrelid = :table::text::regclass
    or c.confrelid in (select relid from pg_partition_tree(:table::text::regclass))
    or c.confrelid in (select relid from pg_partition_ancestors(:table::text::regclass))
)
group by c.oid, c.conrelid, c.conkey order by child
