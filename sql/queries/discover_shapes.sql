-- name: rows
-- Values computed on the rows of the table's sample, as they are now.
select {values} from (
    select * from {table} {drawn} order by hashtid(ctid) limit :most::bigint
) {alias} {beside}

-- name: counted
-- Goes beside each row: how many rows an array ties it to, in all and under each filter.
cross join lateral (
    select array[{counts}] as scanner_counts
    from (select * from {source} where {joined} limit :most_counted::bigint) {far}
) scanner_counted

-- name: elements
-- Some of what an array column holds.
cross join lateral unnest({array}) scanner_elements (scanner_element)
limit :most_elements::bigint

-- name: lists
-- Some of the lists that the sampled rows are in.
(
    select {shared} as scanner_list from (
        select {shared}, ctid from {table} {drawn} order by hashtid(ctid) limit :most::bigint
    ) {alias}
    where {shared} is not null group by 1 order by min(hashtid(ctid)) limit :most_lists::bigint
) scanner_lists

-- name: members_by_probes
-- The rows of those lists, by index, and only up to `longest` of each.
select {values} from {lists} cross join lateral (
    select * from {table} where {shared} = scanner_list limit :longest::bigint
) {alias}

-- name: members_by_scan
-- The same in one pass, for a table that has no index on its lists.
select {values} from (
    select {alias}.*, row_number() over (partition by scanner_list) as scanner_nth
    from {lists} join {table} on {shared} = scanner_list
) {alias}
where scanner_nth <= :longest::bigint

-- name: total
-- A stored total beside what it may stand for, in one snapshot.
select ({stored})::float8, {computed}

-- name: searchable
-- Whether an index can find the rows whose array holds a value.
select exists (
    select from pg_index i
    join pg_class c on c.oid = i.indexrelid join pg_am m on m.oid = c.relam
    join pg_attribute a on a.attrelid = i.indrelid and a.attnum = any(i.indkey)
    where i.indrelid = :table::text::regclass and a.attname = :column::text
        and m.amname in ('gin', 'gist') and i.indisvalid and i.indpred is null
)

-- name: by_index
set local enable_seqscan = off

-- name: languages
-- The configurations in which a search vector is sought.
select array(
    select distinct cfgname::text from pg_ts_config
    where oid = get_current_ts_config() or cfgname in ('simple', 'english') and pg_ts_config_is_visible(oid)
    order by 1
)

-- name: weight_of_words
-- The weight that a vector gives to the words of one of its parts: empty if it lacks some of them.
case when length({part}) > 0 and {vector} is not null then coalesce((
    select upper(scanner_weight::text) from unnest('{a,b,c,d}'::"char"[]) scanner_weight
    where tsvector_to_array(ts_filter({vector}, array[scanner_weight])) @> tsvector_to_array({part})
    limit 1
), '') end
