-- name: stamp
-- It changes with the table that a name means, with any of its columns, and with its indexes.
concat_ws(' ', {oid}::oid,
    (select sum(xmin::text::bigint) from pg_attribute where attrelid = {oid}),
    (select sum(indexrelid::bigint) from pg_index where indrelid = {oid} and indisvalid)
)

-- name: unchanged
select coalesce(bool_and(stamp = {stamp}), true)
from unnest(:tables::text[], :stamps::text[]) known (name, stamp), to_regclass(name) meant

-- name: table
select c.oid, format('%I.%I', n.nspname, c.relname) as name, c.relkind::text as kind,
    quote_ident(c.relname) as alias, {stamp} as stamp,
    c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid) as inherited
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
        select opcnamespace::regnamespace::text from pg_opclass o
        join pg_am am on am.oid = o.opcmethod and am.amname = 'btree'
        join pg_namespace n on n.oid = o.opcnamespace
        where opcintype = t.oid and opcdefault and nspname <> all (current_schemas(true))
    ) as hidden_schema
from typed
join pg_type t on t.oid = typed.type and t.typtype <> 'd'
join pg_attribute a on a.attrelid = :oid and a.attnum = typed.attnum
left join pg_type element on element.oid = t.typelem and t.typcategory = 'A'
order by a.attnum

-- name: indexes
-- The valid B-tree indexes. A column's name is null where the index is on an expression or has
-- an operator class whose order is not the type's own.
select i.indisprimary as primary, i.indisunique as unique, i.indpred is not null as partial,
    -- The column is new in PostgreSQL 15.
    bool_or(to_jsonb(i) @> '{"indnullsnotdistinct": true}') as nulls_equal,
    array_agg(
        case when o.opcdefault and o.oid = coalesce(own.oid, o.oid)
        then a.attname::text end order by k.n
    ) as columns,
    array_agg(i.indoption[k.n]::integer order by k.n) as directions,
    array_agg(
        case when i.indcollation[k.n] <> a.attcollation
        then i.indcollation[k.n]::regcollation::text end order by k.n
    ) as collations,
    array_agg(loose.oid order by k.n) as loose_collations
from pg_index i
join pg_class c on c.oid = i.indexrelid
join pg_am am on am.oid = c.relam and am.amname = 'btree'
cross join generate_series(0, i.indnkeyatts - 1) k (n)
join pg_opclass o on o.oid = i.indclass[k.n]
left join pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[k.n]
left join pg_opclass own on own.opcmethod = am.oid and own.opcintype = a.atttypid and own.opcdefault
left join pg_collation loose on loose.oid = i.indcollation[k.n] and not loose.collisdeterministic
where i.indrelid = :oid and i.indisvalid
group by i.indexrelid, i.indisprimary, i.indisunique, i.indpred is not null
order by i.indisprimary desc, i.indexrelid

-- name: cascades
-- The foreign keys through which a delete changes other rows, each with a test for such rows.
select c.conrelid::regclass::text as child, format(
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
group by c.oid, c.conrelid order by 1
