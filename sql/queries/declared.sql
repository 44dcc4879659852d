-- A declared entry's statements. For column n of the entry, scanner_s<n> is what is stored,
-- scanner_r<n> what the formula gives, scanner_e<n> that value in the column's type, and
-- scanner_d<n> whether the two differ. scanner_k<n> is a column of the key, and
-- scanner_g<n> one of `together`.

-- name: by_columns
-- OFFSET 0 has each formula computed once, however often the outer query names it.
select true as scanner_stored, true as scanner_expected, true as scanner_wanted{stored_columns}
from {table} where {table_rows} and {where} offset 0

-- name: by_query
-- A FULL JOIN cannot become a nested loop, so no size of page makes it slow. A row outside `where`
-- stays in the join, or it would look missing.
select *, scanner_in_table is not null as scanner_stored,
    scanner_in_query is not null as scanner_expected,
    coalesce(scanner_in_table, scanner_in_query) as scanner_wanted{joined_columns}
from (
    select ({where}) is true as scanner_in_table{stored_columns} from {table} where {table_rows}
) scanner_s
full join (
    select ({query_where}) is true as scanner_in_query{query_columns}
    from {query} {alias} where {query_rows}
) scanner_q on {same_key}

-- name: compared
-- Gives each pair of a stored and an expected row its kind of finding, or NULL if it is right.
select *, case
    when not scanner_wanted then null
    when not scanner_stored then {if_missing}
    when {is_extra} then {if_extra}
    when {any_differs} then 'wrong'
end as scanner_kind, {guarded} as scanner_guarded
from (
    select *{differences} from (select *{expectations} from ({pairs}) scanner_pairs) scanner_typed
) scanner_compared

-- name: holds
-- Whether a `same` or a `guard` is true.
(select {condition} is true from (select {stored} as stored, {expected} as expected) scanner_pair)

-- name: differs_unless_same
case when {differs} then case when {paired} then not {same} else true end else false end

-- name: guarded
-- An insert or a delete changes every column, and an update only those that differ.
case
    when not scanner_stored then {if_missing}
    when {is_extra} then {if_extra}
    else {if_wrong}
end

-- name: computed
-- Computes all that a write would, and keeps nothing.
select count(row(scanner_rows.*)::text) from ({compared}) scanner_rows
where scanner_kind is not null and {chosen}

-- name: examine
-- If the join has more of the table's rows than the table has, the query has repeated a key.
select examined, joined > {stored_rows} as repeats, joined, coalesce(array_length(found, 1), 0) as found,
    found[1 : :most] as findings
from (
    select count(*) filter (where scanner_stored and scanner_wanted) as examined,
        count(*) filter (where scanner_stored) as joined,
        array_agg(array[{owner}, {detail}, {fingerprint}, {key}, scanner_kind, scanner_guarded::text] {order})
            filter (where scanner_kind is not null and {chosen}) as found
    from ({compared}) scanner_rows
) totals

-- name: count
(select count(*) from {table} where {table_rows})

-- name: repeated_key
-- One key that the entry's query returns more than once.
select {key_text} from (select {keys} from {query} {alias} where {query_rows}) scanner_keys
group by {names} having count(*) > 1 limit 1

-- name: query_edge
-- The key that ends a window of `size` rows of the query, and the key after it.
select array(
    select {key_text} from (
        select {keys} from {query} {alias} where {query_rows} order by {order}
        offset (select greatest(:size::bigint - 1, 0)) limit (select 2)
    ) scanner_keys
)

-- name: table_edge
-- The keys that end a window of the table, and whether all rows left are newer than the sweep.
select keys, not exists (select from {table} where {rest}) as passed from (select {edge} as keys) edge

-- name: walk_edge
-- As `query_edge`, for the table that the entry names as `walk`.
select array(
    select {key_text} from (
        select {keys} from {walk} where {walk_rows} order by {order}
        offset (select greatest(:size::bigint - 1, 0)) limit (select 2)
    ) scanner_keys
)

-- name: keys_of_owners
-- A condition that narrows the query to the keys that the table has for some owners.
{term} = any (array(select {column} from {table} where {table_rows}))

-- name: read_only
-- In a savepoint that is rolled back, so that a formula which calls a writing function raises.
set local transaction_read_only = on

-- name: in_zone
set local timezone = {zone}

-- name: by_index
-- Left to itself, the planner reads a whole table for each page once pages are large,
-- and hashes more than fits in memory where both sides already come in key order.
set local enable_seqscan = off;
set local enable_hashjoin = off

-- name: planned_once
-- Under the settings above, a range's values would not change its plan.
set local plan_cache_mode = force_generic_plan

-- name: by_probes
-- A range of keys does not cross a join, so the other side is probed for each row.
set local enable_mergejoin = off

-- name: explain
explain (verbose, format json) {statement}

-- name: measure
explain (analyze, timing off, verbose, format json) {statement}

-- name: by_sorting
-- The plan then names every order that it needs, where an index would give it without a word.
set local enable_indexscan = off;
set local enable_indexonlyscan = off

-- name: formulas
-- Only for EXPLAIN. With a second relation, the plan names the table of every column.
select {expressions} from {table}, (select) scanner_nothing

-- name: query_as_a_value
(select row(scanner_q.*)::text from {query} scanner_q limit 1)

-- name: type_of
-- This and the next five are only parsed, to learn a type or to see that a column can take it.
select {expression} from {table}

-- name: filtered
select from {table} where {where}

-- name: ordered
select from {table} order by {order}

-- name: typed_pair
(
    select (select {column} from {table}) as stored, {expected} as expected
    from ({given}) scanner_formula (scanner_given)
) scanner_pair

-- name: assignment
update {table} set {column} = {expression}

-- name: assignment_from_query
update {table} set {column} = scanner_q.{column} from {query} scanner_q

-- name: plain
-- The entry's findings as one unpaged query, for `scanner sql`.
select {source}::text as source, {owner} as owner, scanner_kind as kind,
    {detail}::jsonb || case when scanner_guarded then jsonb '{"guarded": true}' else '{}' end as detail
from ({compared}) scanner_rows where scanner_kind is not null

-- name: plain_in_zone
-- Runs a `plain` statement in a time zone, and puts the session's own zone back. The statement is
-- given as text because a literal such as '2030-01-01' takes its zone when it is parsed, and only
-- query_to_xml runs text within a SELECT. Each row travels as hex, which XML leaves alone.
select scanner_finding.* from (
    select found, set_config('TimeZone', own_zone, true) from (
        select own_zone, query_to_xml({statement}, false, true, '')::text as found from (
            select current_setting('TimeZone') as own_zone, set_config('TimeZone', {zone}, true) offset 0
        ) scanner_entered offset 0
    ) scanner_ran offset 0
) scanner_left,
    regexp_matches(found, '<hex>([0-9a-f]+)</hex>', 'g') scanner_hex,
    jsonb_to_record(convert_from(decode(scanner_hex[1], 'hex'), 'UTF8')::jsonb)
        scanner_finding (source text, owner text, kind text, detail jsonb)

-- name: as_hex
select encode(convert_to(to_jsonb(scanner_finding)::text, 'UTF8'), 'hex') as hex from (
{statement}
) scanner_finding

-- name: volatilities
-- Of the functions of these names that may read a table. An extension's own arithmetic cannot.
select array(
    select distinct provolatile::text from pg_proc p join pg_language l on l.oid = prolang
    where proname = any (:names::text[]::name[]) and pronamespace <> 'pg_catalog'::regnamespace
        and not (provolatile = 'i' and lanname in ('c', 'internal'))
)
