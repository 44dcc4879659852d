-- name: plain_page
page as (select * from {table})

-- name: result
{hook}
select * from scanner_result

-- name: read
select from {table} where {where}

-- name: explain
explain (verbose, format json) {statement}

-- name: indexes_only
-- A scan or a sort that is left in the plan after this is one that no index can replace.
set local enable_seqscan = off;
set local enable_bitmapscan = off;
set local enable_sort = off;
set local enable_hashjoin = off;
set local enable_mergejoin = off

-- name: type
select format_type(oid, null) as name, typcategory::text as category from pg_type
where oid = coalesce(:oid::oid, :name::text::regtype)

-- name: size
-- A table that was never analysed is taken to have 50 rows to a block.
select format('%I.%I', :schema::text, :name::text) as name, relkind::text as kind,
    case when reltuples > 0 then reltuples else pg_relation_size(oid) / 8192 * 50 end::bigint as rows
from pg_class where oid = to_regclass(format('%I.%I', :schema::text, :name::text))

-- name: predicates
-- Those of the partial indexes that start with this column.
select pg_get_expr(indpred, indrelid) from pg_index
where indrelid = :table::text::regclass and indisvalid and indpred is not null
    and pg_get_indexdef(indexrelid, 1, false) = :column

-- name: outside_index
-- The planner drops the scan if it can prove that no row passes `where` and fails the predicate.
select from {table} where {where} and not ({predicate})

-- name: role
select quote_ident(current_user)

-- name: stray_changes
select profile, count(*) from scanner.catalog_inbox
where profile not in (select profile from scanner.profiles)
group by profile order by profile limit 10

-- name: lacking
-- UPDATE and INSERT may be granted column by column.
select array(
    select privilege from unnest(:needed::text[]) privilege where not case privilege
        when 'DELETE' then has_table_privilege(:table::text, privilege)
        else has_any_column_privilege(:table::text, privilege) and true = all (
            select has_column_privilege(:table::text, name, privilege) from unnest(:columns::text[]) name
        )
    end
)
