-- name: present
-- Which of these values a unique key holds. Each is looked up in the key's index.
select coalesce(array_agg(scanner_row), array[]::bigint[])
from unnest({values}) with ordinality scanner_values ({names}, scanner_row),
lateral (select from {table} where {same} limit 1) scanner_found

-- name: children_by_probes
-- How many rows hold each of these values, counted by index and only up to `most`.
array(
    select (select count(*) from (select from {table} where {same} limit :most) counted)
    from unnest({values}) with ordinality scanner_values ({names}, scanner_row)
    order by scanner_row
)

-- name: children_by_scan
-- The same in one pass, for columns that have no index.
array(
    select coalesce(scanner_count, 0)
    from unnest({values}) with ordinality scanner_values ({names}, scanner_row)
    left join (
        select {columns}, count(*) as scanner_count from {table} where {tagged} group by {columns}
    ) scanner_groups on {matching}
    order by scanner_row
)

-- name: by_index
-- A count that stops early can look cheaper to the planner as a scan, which is then run for each value.
set local enable_seqscan = off
