-- What a profile watches, and whether its triggers can see. The first statements are parts of others:
-- they read `relation`, its full name `table_name`, and `watched`, which has its `columns`.
-- A column with an empty name stands for any change to the table.

-- name: table_named
-- Unlike to_regclass, this needs no right to the table's schema.
(
    select c.oid::regclass from parse_ident(table_name) part
    join pg_namespace n on nspname = part[1]::name
    join pg_class c on relnamespace = n.oid and relname = part[2]::name
)

-- name: full_name
-- The relation's name, quoted and with its schema.
(
    select format('%I.%I', nspname, relname) from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = relation
)

-- name: routine_name
-- The name of the table's trigger function, made from a hash of the table's name.
('scanner_watch_' || left(encode(sha256(convert_to(table_name, getdatabaseencoding())), 'hex'), 16))::name

-- name: routine_of
-- The table's trigger function: beside the table or, failing that, in the scanner schema.
(
    select oid from pg_proc where proname = {routine_name}
        and pronamespace in ((select relnamespace from pg_class where oid = relation), to_regnamespace('scanner'))
        and relation is not null
    order by pronamespace = to_regnamespace('scanner') limit 1
)

-- name: family
-- A statement trigger fires only on the table that a write names, so each partition needs its own.
-- pg_partition_tree would lock them all.
with recursive tree (relid) as (
    select relation union select inhrelid::regclass from tree join pg_inherits on inhparent = relid
)
select relid from tree

-- name: columns
-- What follows FROM to give the watched columns with their types.
pg_attribute join pg_type on pg_type.oid = atttypid
where attrelid = relation and attnum > 0 and not attisdropped and watched -> 'columns' ? attname

-- name: has_formats
-- Whether a writer's own settings could change how an owner is spelt.
exists (
    select from {columns} and typcategory not in ('S', 'E', 'B')
        and coalesce(nullif(typbasetype, 0), atttypid)
            <> all (array['int2', 'int4', 'int8', 'numeric', 'uuid']::regtype[])
)

-- name: changed_shape
-- Whether a column has become an array, or has ceased to be one, since `routine` was made.
exists (
    select from {columns} and (typcategory = 'A') <> (
        select strpos(prosrc, format('unnest(scanner_new.%I)', attname)) > 0 from pg_proc where oid = routine
    )
)

-- name: unfit
-- Why no trigger can see all the changes to `relation`, or null.
coalesce(
    case when relation is null then format('the table %s does not exist', watched ->> 'table') end,
    (
        select format('%s has no column %s', relation, name)
        from jsonb_array_elements_text(watched -> 'columns') name
        where name <> '' and not exists (select from {columns} and attname = name) limit 1
    ),
    (
        select format('%s.%I is virtual: name a stored column that holds an owner', relation, attname)
        from {columns} and attgenerated = 'v' limit 1
    ),
    (
        select case
            when c.relispartition then
                format('%s is a partition: name the table that it belongs to', relation)
            when c.relkind = 'r' and exists (select from pg_inherits where relation in (inhparent, inhrelid))
                or exists (select from ({family}) f join pg_class k on k.oid = relid where k.relkind not in ('r', 'p'))
            then format('%s is not a plain or partitioned table', relation)
        end
        from pg_class c where c.oid = relation
    )
)

-- name: record
-- The body of one DO block. It makes a profile's rows of scanner.watches, and its tables' trigger
-- functions, what {wanted} says. It locks none of the application's tables.
declare
    wanted jsonb := {wanted};
    names text[] := array(select jsonb_object_keys(tables) from scanner.watches where profile = {profile});
    its_feed integer := (select min(feed) from scanner.watches where profile = {profile});
    watch record;
    watched jsonb;
    relation regclass;
    its_tables jsonb;
    problem text;
begin
    delete from scanner.watches where profile = {profile} and not wanted ? source;
    for watch in select key as source, value as spec from jsonb_each(wanted) order by key loop
        its_tables := jsonb_build_object();
        for watched in select jsonb_array_elements(watch.spec -> 'tables') loop
            relation := to_regclass(watched ->> 'table');
            problem := {unfit};
            if problem is not null then
                raise exception '%: watch: %', watch.source, problem;
            end if;
            its_tables := its_tables || jsonb_build_object(
                {full_name}, coalesce(its_tables -> {full_name}, '[]') || (watched -> 'columns')
            );
            names := names || {full_name};
        end loop;
        if not exists (select from scanner.watches where (profile, source) = ({profile}, watch.source)) then
            insert into scanner.watches (profile, source, installed, tables, missed)
            values ({profile}, watch.source, watch.spec, its_tables, scanner.inbox_missed(its_feed));
            -- A new feed takes the number of its first watch, which no other has had.
            update scanner.watches set feed = coalesce(its_feed, id)
            where (profile, source) = ({profile}, watch.source) returning feed into its_feed;
        end if;
        -- Changes that were noted under other tables or columns can no longer be read.
        update scanner.watches set
            installed = watch.spec, tables = its_tables,
            sweep_owed_at = case
                when tables = its_tables and installed -> 'map' -> 'routes' is not distinct from watch.spec -> 'map' -> 'routes'
                then sweep_owed_at else clock_timestamp()
            end
        where (profile, source) = ({profile}, watch.source) and (installed, tables) <> (watch.spec, its_tables);
    end loop;
    names := array(select distinct unnest(names) order by 1);
{make}
exception when lock_not_available then
    raise exception 'the scanner''s inbox is busy' using errcode = '55P03';
end

-- name: blind
-- For each source, why a change to a table that it watches could go unnoticed.
-- A feed's columns are read together, so one that is gone blinds every source that watches its table.
with gone as materialized (
    select w.feed, table_name, min(format('%s, whose column %s is gone', w.source, name)) as sharer
    from scanner.watches w, jsonb_each(tables) t (table_name, columns), jsonb_array_elements_text(columns) name
    where profile = :profile and name <> '' and not exists (
        select from pg_attribute where attrelid = {table_named} and attname = name::name and not attisdropped
    )
    group by 1, 2
)
select s.source, problem
from jsonb_each(:wanted::jsonb) s (source, spec)
left join scanner.watches w on w.profile = :profile and w.source = s.source,
jsonb_array_elements(spec -> 'tables') watched, to_regclass(watched ->> 'table') relation,
lateral (select {full_name} offset 0) n (table_name),
lateral (select {routine_of} offset 0) r (routine),
lateral (
    select coalesce({unfit}, case
        when w.installed ? 'map' and spec ? 'map' and w.installed -> 'map' -> 'routes' <> spec -> 'map' -> 'routes'
            then 'its formula, or a view or function in it, has changed since the triggers were made: run `scanner install`'
        when routine is null or (w.installed ? 'map') <> (spec ? 'map')
            or (w.installed -> 'writer', w.installed -> 'causes') is distinct from (spec -> 'writer', spec -> 'causes')
            or not coalesce(w.tables -> table_name @> (watched -> 'columns'), false)
            or to_regclass('scanner.inbox_level_' || w.feed) is null
            or to_regclass('scanner.inbox_missed_' || w.feed) is null
        then format('the triggers on %s are not as the profile says: run `scanner install`', relation)
        when unwatched is not null then
            format('a trigger on %s is missing or disabled: run `scanner install`', unwatched)
        when {changed_shape}
            or {has_formats} and (select cardinality(proconfig) from pg_proc where oid = routine) < 2
        then
            format('a column of %s has changed its type: run `scanner install`', relation)
        else (
            select format('it shares the triggers on %s with %s', relation, sharer) from gone
            where gone.feed = w.feed and gone.table_name = n.table_name
        )
    end) as problem
    from (
        select min(relid::text) as unwatched from ({family}) f
        where 4 > (select count(*) from pg_trigger where (tgrelid, tgfoid) = (relid, routine) and tgenabled in ('O', 'A'))
    ) triggers
) p
where problem is not null

-- name: unwanted
-- The sources that have triggers installed, and that the profile no longer watches.
select source from scanner.watches where profile = :profile and source <> all (:wanted::text[]) order by 1

-- name: away_from_home
-- The profile's tables whose trigger functions are in the scanner schema, each with its own schema.
select distinct relation::text, (select relnamespace::regnamespace::text from pg_class where oid = relation)
from scanner.watches, jsonb_object_keys(tables) table_name, lateral (select {table_named}) t (relation)
where profile = :profile
    and (select pronamespace from pg_proc where oid = {routine_of}) = 'scanner'::regnamespace
order by 1

-- name: temp_file_limits
-- The limits that a writer in this database may have: this connection's, and those of roles.
select current_setting('temp_file_limit') where current_setting('temp_file_limit') <> '-1'
union
select format('%s for %s', split_part(setting, '=', 2), setrole::regrole)
from pg_db_role_setting, unnest(setconfig) setting
where setdatabase in (0, (select oid from pg_database where datname = current_database())) and setrole <> 0
    and starts_with(setting, 'temp_file_limit=') and setting <> 'temp_file_limit=-1'
order by 1
