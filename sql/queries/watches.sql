-- name: trigger
-- The body of one table's trigger function. It runs inside the application's writes.
-- %1$ is the writer that it ignores, %2$ its sequence, %3$ its watch, %4$ and %5$ are SELECTs of
-- the new and the old rows' owners, and %6$ says whether to note the statement.
--
-- All that can fail is in the inner block, which writes no row and so takes no transaction id.
-- It must not call nextval, whose result would become the writer's lastval().
-- Each expression is set up anew in every transaction, so the usual small write meets only a few.
declare
    scanner_owners text[];
    scanner_statement text;
    scanner_weight integer;
begin
    if current_setting('scanner.writer', true) = %1$L then
        return null;
    end if;
    begin
        if tg_op = 'INSERT' then
            scanner_owners := array(%4$s limit {most_rows} + 1);
        elsif tg_op = 'UPDATE' then
            scanner_owners := array(%4$s union all %5$s limit {most_rows} + 1);
        elsif tg_op = 'DELETE' then
            scanner_owners := array(%5$s limit {most_rows} + 1);
        end if;
        if %6$s or (cardinality(scanner_owners) in (1, 2) and pg_column_size(scanner_owners) < 512) is not true then
            if cardinality(scanner_owners) = 0 then
                return null;
            elsif cardinality(scanner_owners) > 2 then
                scanner_owners := case when cardinality(scanner_owners) <= {most_rows}
                    then array(select distinct o collate "C" from unnest(scanner_owners) o) end;
                scanner_owners := case when cardinality(scanner_owners) <= {most_owners} then scanner_owners end;
            end if;
            scanner_statement := case when %6$s and coalesce(current_setting('scanner.writer', true), '') = ''
                then left(current_query(), {longest_statement}) end;
            scanner_weight := 1 + (
                coalesce(pg_column_size(scanner_owners), 0) + coalesce(octet_length(scanner_statement), 0)
            ) / 512;
        end if;
        if setval(%2$L::text, coalesce(pg_sequence_last_value(%2$L::text), 0) + coalesce(scanner_weight, 1)) > {capacity} then
            return null;
        end if;
        lock table scanner.inbox in row exclusive mode nowait;
    exception
        -- `doctor` and `status` report a column that is gone.
        when undefined_column then
            return null;
        -- Whatever else kept the change out, a full inbox has a sweep make up for it.
        when others then
            begin
                perform setval(%2$L::text, {capacity} + 1);
            exception when others then
                null;
            end;
            return null;
    end;
    insert into scanner.inbox (watch, weight, at, owners, statement, role, application)
    values (
        %3$s, coalesce(scanner_weight, 1), clock_timestamp(), scanner_owners, scanner_statement,
        case when %6$s then coalesce(nullif(current_setting('role'), 'none'), session_user) end,
        case when %6$s then current_setting('application_name') end
    );
    return null;
end

-- name: family
-- A statement trigger fires only on the table that a write names, so each partition needs its own.
-- pg_partition_tree would lock them all.
with recursive tree (relid) as (
    select relation union select inhrelid::regclass from tree join pg_inherits on inhparent = relid
)
select relid from tree

-- name: columns
pg_attribute join pg_type on pg_type.oid = atttypid
where attrelid = relation and attnum > 0 and not attisdropped and watched -> 'columns' ? attname

-- name: has_formats
-- Whether a writer's own settings could change how an owner is spelt.
exists (
    select from {columns} and typcategory not in ('S', 'E', 'B')
        and coalesce(nullif(typbasetype, 0), atttypid)
            <> all (array['int2', 'int4', 'int8', 'numeric', 'uuid']::regtype[])
)

-- name: unfit
-- Why no trigger can see all the changes to `relation`, or null.
coalesce(
    case when relation is null then format('the table %s does not exist', watched ->> 'table') end,
    (
        select format('%s has no column %s', relation, name)
        from jsonb_array_elements_text(watched -> 'columns') name
        where not exists (select from {columns} and attname = name) limit 1
    ),
    (
        select format('%s.%I is %s: name a stored column that holds one owner', relation, attname,
            case typcategory when 'A' then 'an array' else 'virtual' end)
        from {columns} and (typcategory = 'A' or attgenerated = 'v') limit 1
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

-- name: install
-- The body of one DO block. It makes a profile's triggers what {wanted} says, and locks only the
-- tables whose triggers have to be made or dropped.
declare
    wanted jsonb := {wanted};
    patience text := current_setting('lock_timeout');
    watch record;
    watched jsonb;
    relation regclass;
    routine text;
    new_owners text;
    old_owners text;
    problem text;
    item record;
    busy text;
begin
    perform set_config('lock_timeout', '100ms', true);
    for watch in
        select * from scanner.watches
        where profile = {profile} and installed is distinct from wanted -> source
    loop
        for routine in
            select jsonb_path_query(watch.installed, '$.tables[*].routine') #>> '{}'
            except select jsonb_path_query(wanted, '$.*.tables[*].routine') #>> '{}'
        loop
            select string_agg(distinct tgrelid::regclass::text, ', ') into busy from pg_trigger
            where tgfoid = to_regproc('scanner.' || routine);
            execute format('drop function if exists scanner.%I() cascade', routine);
        end loop;
        busy := null;
        if wanted ? watch.source then
            update scanner.watches set installed = wanted -> source where id = watch.id;
        else
            execute format('drop sequence if exists scanner.inbox_level_%s', watch.id);
            delete from scanner.inbox where inbox.watch = watch.id;
            delete from scanner.watches where id = watch.id;
        end if;
    end loop;
    insert into scanner.watches (profile, source, installed)
    select {profile}, key, value from jsonb_each(wanted)
    where not exists (select from scanner.watches where profile = {profile} and source = key);

    for watch in select * from scanner.watches where profile = {profile} order by source loop
        if to_regclass('scanner.inbox_level_' || watch.id) is null then
            execute format('create sequence scanner.inbox_level_%s minvalue 0 start 1', watch.id);
        end if;
        for watched in select jsonb_array_elements(watch.installed -> 'tables') loop
            relation := to_regclass(watched ->> 'table');
            routine := watched ->> 'routine';
            problem := {unfit};
            if problem is not null then
                raise exception '%: watch: %', watch.source, problem;
            end if;
            select string_agg(format(template, attname, 'scanner_new'), ' union all ' order by attnum),
                string_agg(format(template, attname, 'scanner_old'), ' union all ' order by attnum)
            into new_owners, old_owners
            from concat(
                'select scanner_row.%1$I::text from %2$s scanner_row where scanner_row.%1$I is not null'
            ) template, {columns};
            execute format(
                'create or replace function scanner.%I() returns trigger language plpgsql '
                'security definer set search_path = pg_catalog, pg_temp %s as %L',
                routine,
                case when {has_formats} then
                    'set datestyle = iso set timezone = utc set intervalstyle = postgres '
                    'set bytea_output = hex set extra_float_digits = 1'
                end,
                format(
                    {trigger}, watch.installed ->> 'writer', 'scanner.inbox_level_' || watch.id, watch.id,
                    new_owners, old_owners, watch.installed ->> 'causes'
                )
            );
            -- Those on a table that the name no longer means, or on a partition that was detached.
            for item in
                select tgname, tgrelid::regclass as relid from pg_trigger
                where tgfoid = to_regproc('scanner.' || routine) and tgrelid not in ({family})
            loop
                busy := item.relid;
                execute format('drop trigger %I on %s', item.tgname, item.relid);
            end loop;
            for item in
                select relid, event, referencing, format('scanner_%s_%s', routine, event) as name
                from ({family}) f, (values
                    ('insert', 'referencing new table as scanner_new'),
                    ('update', 'referencing new table as scanner_new old table as scanner_old'),
                    ('delete', 'referencing old table as scanner_old'),
                    ('truncate', '')
                ) e (event, referencing)
                order by relid <> relation, relid
            loop
                continue when exists (
                    select from pg_trigger
                    where tgrelid = item.relid and tgname = item.name and tgenabled in ('O', 'A')
                );
                busy := item.relid;
                execute format(
                    'create or replace trigger %I after %s on %s %s for each statement execute function scanner.%I()',
                    item.name, item.event, item.relid, item.referencing, routine
                );
            end loop;
            busy := null;
        end loop;
    end loop;

    -- Default privileges can open new objects to PUBLIC or to client roles. Close them again.
    for item in
        select distinct format('revoke all on %s %s from %s', o.kind, o.name,
            case a.grantee when 0 then 'public' else a.grantee::regrole::text end) as statement
        from (
            select 'sequence', oid::regclass::text, relacl, relowner from pg_class
            where relnamespace = 'scanner'::regnamespace and starts_with(relname, 'inbox_level_')
            union all
            select 'function', oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)), proowner
            from pg_proc where pronamespace = 'scanner'::regnamespace and starts_with(proname, 'watch_')
        ) o (kind, name, acl, owner), aclexplode(o.acl) a
        where a.grantee <> o.owner
    loop
        execute item.statement;
    end loop;
    perform set_config('lock_timeout', patience, true);
exception when lock_not_available then
    raise exception '% is busy', coalesce(busy, 'the scanner''s inbox') using errcode = '55P03';
end

-- name: blind
-- For each source, why a change to a table that it watches could go unnoticed.
select s.source, problem
from jsonb_each(:wanted::jsonb) s (source, spec)
left join scanner.watches w on w.profile = :profile and w.source = s.source,
jsonb_array_elements(spec -> 'tables') watched, to_regclass(watched ->> 'table') relation,
lateral (
    select coalesce({unfit}, case
        when w.installed is distinct from spec or to_regclass('scanner.inbox_level_' || w.id) is null then
            format('the triggers on %s are not as the profile says: run `scanner install`', relation)
        when unwatched is not null then
            format('a trigger on %s is missing or disabled: run `scanner install`', unwatched)
        when {has_formats} and not exists (
            select from pg_proc
            where oid = to_regproc('scanner.' || (watched ->> 'routine')) and cardinality(proconfig) > 1
        ) then
            format('a column of %s has changed its type: run `scanner install`', relation)
    end) as problem
    from (
        select min(relid::text) as unwatched from ({family}) f
        where 4 > (
            select count(*) from pg_trigger
            where tgrelid = relid and tgenabled in ('O', 'A')
                and starts_with(tgname, format('scanner_%s_', watched ->> 'routine'))
        )
    ) triggers
) p
where problem is not null

-- name: unwanted
select source from scanner.watches where profile = :profile and not :wanted::jsonb ? source order by 1
