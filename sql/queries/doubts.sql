-- In scanner.cursors.reads, `posts` stands for which rows that table has, `posts.likes` for a column
-- and `posts.*` for all of them. `*.likes` is a word in the body of a function that the check calls.

-- name: count
-- How many doubts there have been about the source `c`, as {definition} checks it.
(
    select coalesce(sum(times), 0)::bigint from scanner.doubts d
    where (select min(profile) from scanner.doubts) is not null
        and d.profile = c.profile and d.source = c.source and d.definition in ('', {definition})
)

-- name: cast
-- {doubted} gives a profile, a source, a definition and a reason.
insert into scanner.doubts as d (profile, source, definition, reason, times, at)
select *, 1, clock_timestamp() from ({doubted}) doubted order by 1, 2
on conflict (profile, source, definition) do update set
    times = d.times + 1, reason = excluded.reason, at = excluded.at

-- name: one
select :profile::text, :source::text, :definition::text, :reason::text

-- name: readers
-- The sources whose checks read what was written: these columns, or with `rows` the whole table.
select profile, source, '', case when source = :source then :own_reason else :reason end
from scanner.cursors
where profile = :profile and source <> all (:spared::text[]) and (
    -- With `watch = true`, another source hears of the write from the table's triggers.
    :itself::boolean or source = :source or not exists (
        select from scanner.watches w where w.profile = :profile and w.source = cursors.source
            and w.installed ? 'map' and w.tables ?& :tables::text[]
    )
) and (
    source = :source and :itself::boolean or reads && array(
        select unnest(case when name is null
            then array[relname::text, '*.' || lower(relname)]
            else array[relname || '.' || name, relname || '.*', '*.' || lower(name)] end)
        from pg_class, unnest(:columns::text[] || case when :rows::boolean then array[null] end) name
        where oid = any (array(select to_regclass(written) from unnest(:tables::text[]) written))
    )
)

-- name: note_reads
-- A partition also stands for its table. The functions that a function names are followed too.
with recursive words (word, in_body) as (
    select unnest(:functions::text[]) collate "C", false
    union
    select found[1] collate "C", true
    from words join pg_proc p on proname = word::name and pronamespace <> 'pg_catalog'::regnamespace,
        regexp_matches(lower(prosrc || ' ' || coalesce(pg_get_function_sqlbody(p.oid), '')), E'\\w+', 'g') found
)
update scanner.cursors set reads = array(
    select concat_ws('.', c.relname, name) collate "C"
    from unnest(:schemas::text[], :tables::text[], :columns::text[]) r (schema, relation, name)
    join pg_namespace n on nspname = schema::name
    join pg_class scanned on (scanned.relnamespace, scanned.relname) = (n.oid, relation::name)
    join pg_class c on c.oid in (scanned.oid, pg_partition_root(scanned.oid))
    union
    select '*.' || word from words where in_body
)
where profile = :profile and source = :source

-- name: noted_reads
select source, reads from scanner.cursors where profile = :profile and reads is not null
