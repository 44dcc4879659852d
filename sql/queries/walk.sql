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

-- name: look_up
-- One index probe for each key, so {where} needs no index.
select
    (
        select {key_text} from {table} where {row} = cast(scanner_owner as {owner_type}) and {where}
    ) as stored,
    {parsed_text} as parsed
from unnest(:owners::text[]) with ordinality scanner_wanted (scanner_owner, scanner_position)
order by scanner_position

-- name: page
-- The outer query tells the planner how small the page is, and that it is in order. Each mention
-- of `page` in a check is inlined, so that only the columns it uses are read.
page as not materialized (
    select * from (
        select * from {table} where {range} order by {order} limit (select :size::bigint)
    ) walked
    order by {order} limit :size::bigint
)

-- name: examine
-- One statement, so the rows counted, the rows checked and the new cursor share a snapshot.
-- The edge is the page's last row and the one after it. Only a page that has none is counted.
{hook},
scanner_owners as materialized (
    select distinct cast(owner as {owner_type}) as owner, {detail} as detail
    from scanner_result where owner is not null
),
scanner_edge as materialized (
    select array(
        select {key_text} from (
            select {columns} from {table} where {range} order by {order}
            offset (select greatest(:size::bigint - 1, 0)) limit (select 2)
        ) walked
    ) as keys
)
select
    case when cardinality(keys) > 0 then :size::bigint else (select count(*) from page) end
        as examined,
    cardinality(keys) > 1 as more,
    keys[1] as last_key,
    (select count(*) from scanner_owners) as found,
    array(
        select array[{owner_text}, o.detail] from scanner_owners o
        order by o.owner, o.detail limit :most::bigint
    ) as findings
from scanner_edge

-- name: detail
-- Going through JSON makes the column optional.
nullif(to_jsonb(scanner_result.*) -> 'detail', 'null')::text
