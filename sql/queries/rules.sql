-- A rule's statements. {rows} chooses rows of the table, and {order} is the order of the walk.
-- A limit that is given as a subquery is hidden from the planner, as in walk.sql.

-- name: select
select {expressions} from {table} where {rows} {group_by}

-- name: having
-- Only parsed. PostgreSQL refuses a window function here, whose result would depend on the page.
select from {table} {group_by} having {condition}

-- name: sorted
select from {table} where {rows} order by {order} limit (select 1)

-- name: type
select format_type(oid, -1) as name, typcategory::text as category, typtype = 'p' as pseudo
from pg_type where oid = :oid

-- name: in_index_order
-- A sort that is left in the plan after this is one that no index can replace.
set local enable_seqscan = off;
set local enable_bitmapscan = off;
set local enable_sort = off

-- name: by_index
set local enable_seqscan = off

-- name: count
select count(*) from {table} where {rows}

-- name: key_at
-- The key of the row that has so many before it.
select {key_text} from (
    select {keys} from {table} where {rows} order by {order}
    offset (select :skipped::bigint) limit (select 1)
) scanner_walked

-- name: spread
-- Some keys that divide the table evenly, as a sample of its blocks shows it.
select array(
    select distinct on (scanner_part) {key_text} from (
        select {keys}, ntile(:parts::integer) over (order by {order}) as scanner_part
        from {table} tablesample system (:percent::real) where {rows}
    ) scanner_sampled
    order by scanner_part, {outer_order}
)

-- name: listed
({columns}) in (select {fields} from unnest(:keys::text[]) scanner_key)

-- name: of_value
-- A watched write names a column's value, such as Ann@x.org, whose group is that of lower(email).
select scanner_value, (
    select {expression}::text from (select cast(scanner_value as {type}) as {column}) {alias}
)
from unnest(:owners::text[]) scanner_value

-- name: judged
-- One row for each group, or for each row. As in a CHECK, only false breaks the rule.
select {distinct} {keys}, {count} as scanner_rows,
    case when {require} is false then array[{owner}, {detail}, {version}, {key_text}] end as scanner_finding
from {table} where {rows} {group_by}

-- name: detail
-- A long one is cut short, as a hand-written check's is.
case when octet_length(({detail})::text) <= 10000 then ({detail})::text
else to_jsonb(left(({detail})::text, 1000) || '... (cut short)')::text end

-- name: examine
-- Each of the first `most` findings comes with how many groups and rows there are up to it.
select coalesce(max(scanner_through), 0) as rows, count(*) as groups, count(scanner_finding) as found,
    array_agg(scanner_finding || array[scanner_place::text, scanner_through::text] order by scanner_place)
        filter (where scanner_finding is not null and scanner_nth <= :most::bigint) as findings
from (
    select scanner_finding, row_number() over walk as scanner_place,
        (sum(scanner_rows) over walk)::bigint as scanner_through, count(scanner_finding) over walk as scanner_nth
    from ({judged} offset 0) scanner_judged
    window walk as (order by {outer_order} rows unbounded preceding)
) scanner_numbered

-- name: plain
-- For `scanner sql`. Its columns are those of `plain` in declared.sql.
select {source}::text as source, scanner_finding[1] as owner, 'wrong' as kind, scanner_finding[2]::jsonb as detail
from ({judged} offset 0) scanner_judged where scanner_finding is not null
