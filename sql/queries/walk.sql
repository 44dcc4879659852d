-- Statements that walk any table in key order. {range} is the key range and the source's `where`.
-- {carried} is the columns that are read: a role may have been granted only those.
--
-- A limit that is given as a subquery is hidden from the planner, which then favours the index
-- that starts at once. Told the real figure, it may sort the whole rest of the table instead.

-- name: greatest
-- The last key of the table.
select {key_text} from (
    select {columns} from {table} where {range} order by {descending} limit 1
) greatest_row

-- name: from_the_end
-- The key that has this many rows after it.
select {key_text} from (
    select {columns} from {table} where {range} order by {descending} offset (select :size::bigint) limit 1
) earlier_row

-- name: spread
-- Some keys that divide the table evenly, as a sample of its blocks shows it.
select array(
    select {key_text} from (
        select distinct on (scanner_part) * from (
            select {columns}, ntile(:parts::integer) over (order by {order}) as scanner_part
            from {table} tablesample system (:percent::real) where {without_nulls}
        ) sampled
        order by scanner_part, {order}
    ) firsts
)

-- name: numbered
-- The position of some findings among the first rows of a window, its missing rows included.
select subject, min(position) from (
    select {subject} as subject, row_number() over (order by {outer_order}) as position from (
        (select {selected} from {table} where {rows} order by {inner_order} limit (select :most::bigint))
        {missing}
    ) scanner_rows
) scanner_numbered
where subject = any (:subjects::text[]) and position <= coalesce(:most, position) group by 1

-- name: missing
union all select {fields} from unnest(:missing::text[]) scanner_key

-- name: null_keys
-- How many rows these stretches have, up to a limit.
select count(*) from ({stretches} limit (select :most::bigint)) scanner_null_keys

-- name: null_stretch
select from {table} where {rows}

-- name: estimate
-- The planner's count of the table's rows, summed over its partitions.
select coalesce(sum(greatest(reltuples, 0)), 0)::bigint from pg_class
where relkind <> 'p' and oid = any (
    array(select relid::oid from pg_partition_tree(:table::text::regclass)) || :table::text::regclass::oid
)

-- name: keys
-- The next keys in order, as text.
select {key_text} from (
    select {columns} from {table} where {range} order by {order} limit (select :size::bigint)
) walked

-- name: stretch
-- The first rows of one unbroken run of the index. A key that may be NULL is read as several.
(select {carried} from {table} where {range} order by {order} limit (select :size::bigint + 1))

-- name: look_up
-- One index probe for each key, so {where} needs no index.
select
    (
        select {key_text} from {table} where {row} = cast(scanner_owner as {owner_type}) and {where}
    ) as stored,
    {parsed_text} as parsed
from unnest(:owners::text[]) with ordinality scanner_wanted (scanner_owner, scanner_position)
order by scanner_position

-- name: spelling
-- A text as the key's type writes it, such as 7 for 007.
select {text} from cast(:text as text) typed

-- name: page
-- The outer query tells the planner how small the page is, and that it is in order. Each mention
-- of `page` in a check is inlined, so that only the columns it uses are read.
page as not materialized (
    select * from (
        select {carried} from {table} where {range} order by {order} limit (select :size::bigint)
    ) walked
    order by {order} limit :size::bigint
)

-- name: doubled_page
-- A check that reads {column} from this page is refused as ambiguous.
page as (select *, {column} from {table})

-- name: result
-- A check with none of its columns, to see whether PostgreSQL accepts it.
{hook}
select from scanner_result

-- name: edge
-- A window's last row and the one after it.
array(
    select {key_text} from (
        select {columns} from {table} where {range} order by {order}
        offset (select greatest(:size::bigint - 1, 0)) limit (select 2)
    ) walked
)

-- name: page_and_edge
{page},
scanner_edge as materialized (select {edge} as keys)

-- name: from_edge
-- A value from the window's edge, or NULL for a page that has no edge.
(select {value} from scanner_edge where cardinality(keys) > 0 and :size::bigint > 0)

-- name: bounds
-- Each value is computed only if the check uses it, and is a constant that an index can start from.
{name} as not materialized (
    select
        (select {first} from page where {first} is not null order by {first_up} limit 1) as first,
        (select coalesce(
            {known_last},
            (select {first} from page where {first} is not null order by {first_down} limit 1)
        )) as last,
        (select coalesce({known_count}, (select count(*) from page))) as row_count
)

-- name: bounds_taken
-- Whether the application has a relation of its own named `bounds`.
select true from pg_class where oid = to_regclass('bounds') and relkind not in ('i', 'I', 'c')

-- name: found
-- A detail goes through JSON, which makes the column optional. A long one is cut short.
scanner_found as materialized (
    select distinct {once} owner, case
        when octet_length(detail) <= 10000 then detail
        else to_jsonb(left(detail, 1000) || '... (cut short; md5 ' || md5(detail) || ')')::text
    end as detail
    from (
        select cast(owner as {owner_type}) as owner,
            nullif(to_jsonb(scanner_result.*) -> 'detail', 'null')::text as detail
        from scanner_result where owner is not null offset 0
    ) found
    where {asked} order by 1, 2
)

-- name: findings
-- Two columns of a select list: how many findings there are, and the first `most` of them.
(select count(*) from scanner_found) as found,
array(
    select array[{owner_text}, f.detail, md5(coalesce(f.detail, '')) || {version}] from scanner_found f
    order by f.owner, f.detail limit :most::bigint
) as findings

-- name: version
-- Of all the rows of the owner `f`. Two updates in flight can give the same detail, but not this.
coalesce(' ' || ((
    select jsonb_object_agg(scanner_owner, scanner_version) from (
        select {column}::text as scanner_owner, md5(string_agg(xmin::text, ' ' order by xmin::text)) as scanner_version
        from {own_table}
        where {column}::{type} = any (array(select cast(owner::text as {type}) from scanner_found)) group by 1
    ) scanner_versions
) ->> f.owner::text), '')

-- name: examine
-- One statement, so the rows counted, the rows checked and the new cursor share a snapshot.
-- Only a page that has no edge is counted.
{hook}, {found}
select
    case when cardinality(keys) > 0 then :size::bigint else (select count(*) from page) end
        as examined,
    cardinality(keys) > 1 as more,
    keys[1] as last_key,
    {findings}
from scanner_edge

-- name: owners_page
-- `page` as the rows of some owners.
page as not materialized (select {carried} from {table} where {where} and {owned} order by {order})

-- name: window_and_owners_page
-- `page` as a window's rows, and the other rows of some owners.
page as not materialized (
    select * from (
        (
            select * from (
                select {carried} from {table} where {range} order by {order} limit (select :size::bigint)
            ) walked limit :size::bigint
        )
        union all
        select {carried} from {table} where {where} and {owned} and ({range}) is not true
    ) scanner_both
    order by {order}
)

-- name: unordered_page
-- As `owners_page`, for a plan to be read: with no ORDER BY, it names the table's own columns.
page as not materialized (select {carried} from {table} where {where} and {owned})

-- name: examine_owners
-- As `examine`, for `owners_page`.
{hook}, {found}
select (select count(*) from page) as examined, false as more, null as last_key, {findings}

-- name: whole_page
-- `page` as the whole table.
page as not materialized (select {carried} from {table} where {where} order by {order})

-- name: plain
-- For `scanner sql`. Its columns are those of `plain` in declared.sql.
select {source}::text as source, {owner_text} as owner, 'wrong' as kind, f.detail::jsonb as detail
from ({hook}, {found} select * from scanner_found) f
