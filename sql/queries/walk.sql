-- Statements that walk any table in key order. {range} is the key range and the source's `where`.
--
-- A limit that is given as a subquery is hidden from the planner, which then favours the index
-- that starts at once. Told the real figure, it may sort the whole rest of the table instead.

-- name: greatest
select {key_text} from (
    select {columns} from {table} where {range} order by {descending} limit 1
) greatest_row

-- name: estimate
select coalesce(sum(greatest(reltuples, 0)), 0)::bigint from pg_class
where relkind <> 'p' and (
    oid = :table::text::regclass or oid in (select relid from pg_partition_tree(:table::text::regclass))
)

-- name: keys
select {key_text} from (
    select {columns} from {table} where {range} order by {order} limit (select :size::bigint)
) walked

-- name: page
-- The outer limit tells the planner how small the page is. A check that names `page` once has it
-- inlined, so that only the columns it uses are read.
page as (
    select * from (
        select * from {table} where {range} order by {order} limit (select :size::bigint)
    ) walked
    limit :size::bigint
)

-- name: examine
-- One statement, so the rows counted, the rows checked and the new cursor share a snapshot.
{hook},
scanner_owners as materialized (
    select distinct cast(owner as {owner_type}) as owner, {detail} as detail
    from scanner_result where owner is not null
)
select
    least(count(*), :size::bigint) as examined,
    count(*) > :size::bigint as more,
    max({key_text}) filter (where scanner_position = :size::bigint) as last_key,
    (select count(*) from scanner_owners) as found,
    array(
        select array[{owner_text}, o.detail] from scanner_owners o
        order by o.owner, o.detail limit :most::bigint
    ) as findings
from (
    select *, row_number() over () as scanner_position from (
        select {columns} from {table} where {range} order by {order}
        limit (select :size::bigint + 1)
    ) walked
) counted

-- name: detail
-- Going through JSON makes the column optional.
nullif(to_jsonb(scanner_result.*) -> 'detail', 'null')::text
