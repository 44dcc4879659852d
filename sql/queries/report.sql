-- For the report: where in a table the findings lie. {axis} is the column that they are drawn along.

-- name: database
select current_database()::text

-- name: blocks
-- The table's size, summed over its partitions. Unlike statistics, it is never out of date.
select (coalesce(sum(pg_relation_size(oid)), 0) / current_setting('block_size')::integer)::bigint
from pg_class
where oid = any (array(select relid::oid from pg_partition_tree(:table::oid)) || :table::oid)

-- name: edges
-- Values that divide the table into slices of about as many rows, from the least to the greatest.
select array(
    select {text} from (
        select distinct unnest(percentile_disc(:fractions::float8[]) within group (order by scanner_at)) as scanner_at
        from (
            select {axis} {collation} as scanner_at from {table} tablesample system (:percent::real)
            where random() < :thinning::float8
        ) scanner_sampled
    ) scanner_edges
    where scanner_at is not null order by scanner_edges.scanner_at
)

-- name: given
-- The findings' own keys hold the axis.
select cast(scanner_text as {type}) from unnest(:texts::text[]) scanner_text

-- name: looked_up
-- One index probe for each finding's row.
select (select {axis} from {table} where {row} = ({fields}))
from unnest(:texts::text[]) scanner_text

-- name: placed
-- Each finding's slice, counted from 0. `ends` are the least and the greatest value so far.
with scanner_found as materialized (
    select scanner_at {collation} as scanner_at from ({found}) scanner_found (scanner_at)
), scanner_all as (
    select scanner_at from scanner_found where scanner_at is not null
    union all select cast(scanner_text as {type}) {collation} from unnest(:ends::text[]) scanner_text
)
select
    array(
        select width_bucket(
            scanner_at, array(select cast(scanner_text as {type}) from unnest(:inner::text[]) scanner_text)
        )
        from scanner_found where scanner_at is not null
    ) as slices,
    (select {text} from (select * from scanner_all order by 1 limit 1) least_one) as first,
    (select {text} from (select * from scanner_all order by 1 desc limit 1) greatest_one) as last
