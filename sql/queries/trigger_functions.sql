-- The function that a watched table's triggers call. It runs inside the application's writes.

-- name: note_change
-- One block of that function, for one feed. It is a template for format():
--   %1$ the feed            %2$ the table's full name       %3$ the watched columns, %4$ their number
--   %5$ the owners of scanner_new's row, and %6$ whether it has any; %7$ and %8$ the same of scanner_old
--   %9$ whether to note the statement                       %10$ the writer to ignore
-- These are empty unless a watched column is an array:
--   %11$ adds the elements of scanner_new's arrays to its owners, and %12$ those of scanner_old's
--   %13$ flattens a row's owners, since rows differ in their number    %14$ leaves the path for one row
--
-- All that can fail is in the inner blocks, which write no row and so take no transaction id. In
-- a copy of the database that lacks the scanner schema they always fail, and nothing is noted.
--
-- Most statements change one row. Each expression is set up anew in every transaction, so those
-- meet only a few, and any other statement leaves that path by an exception.
<<scanner_noting>>
declare
    scanner_owners text[];
    scanner_statement text;
    scanner_weight integer;
begin
    begin
        if tg_op = 'INSERT' then
            select array[%5$s]%11$s into strict scanner_owners from scanner_new;
        elsif tg_op = 'UPDATE' then
            select array[%5$s, %7$s]%11$s%12$s into strict scanner_owners from scanner_new, scanner_old;
        elsif tg_op = 'DELETE' then
            select array[%7$s]%12$s into strict scanner_owners from scanner_old;
        end if;%14$s
        if (
            not %9$s and scanner_owners[1] is not null and pg_column_size(scanner_owners) < 512
            and current_setting('scanner.writer', true) is distinct from %10$L
            and setval('scanner.inbox_level_%1$s', pg_sequence_last_value('scanner.inbox_level_%1$s') + 1) <= {capacity}
        ) is not true then
{admit}
        end if;
        lock table scanner.inbox in row exclusive mode nowait;
    exception when others then
        begin
            if tg_op = 'INSERT' then
                scanner_owners := array(select %13$s(array[%5$s]%11$s) from scanner_new where %6$s limit {most_rows} + 1);
            elsif tg_op = 'UPDATE' then
                scanner_owners := array(
                    select %13$s(array[%5$s]%11$s) from scanner_new where %6$s union all
                    select %13$s(array[%7$s]%12$s) from scanner_old where %8$s limit {most_rows} + 1
                );
            elsif tg_op = 'DELETE' then
                scanner_owners := array(select %13$s(array[%7$s]%12$s) from scanner_old where %8$s limit {most_rows} + 1);
            end if;
            exit scanner_noting when cardinality(scanner_owners) = 0;
            scanner_owners := case when array_length(scanner_owners, 1) <= {most_rows}
                then array(select distinct o collate "C" from unnest(scanner_owners) o where o is not null) end;
            scanner_owners := case when cardinality(scanner_owners) <= {most_owners} * %4$s then scanner_owners end;
{admit}
            lock table scanner.inbox in row exclusive mode nowait;
        exception
            -- `doctor` and `status` report a column that is gone.
            when undefined_column then
                exit scanner_noting;
            when others then
                begin
                    perform {note_missed};
                exception when others then
                    null;
                end;
                exit scanner_noting;
        end;
    end;
    insert into scanner.inbox (feed, relation, columns, weight, at, owners, writer, statement, role, application)
    values (
        %1$s, %2$L, %3$L, coalesce(scanner_weight, 1), clock_timestamp(), scanner_owners,
        current_setting('scanner.writer', true), scanner_statement,
        case when %9$s then coalesce(nullif(current_setting('role'), 'none'), session_user) end,
        case when %9$s then current_setting('application_name') end
    );
end;

-- name: admit
-- Weighs the change, and leaves the block unless the inbox has room. It must not call nextval, whose
-- result would become the writer's lastval(). So the level is read and then set, and writers that
-- do that at the same instant count as one.
            exit scanner_noting when cardinality(array_remove(scanner_owners, null)) = 0
                or current_setting('scanner.writer', true) = %10$L;
            scanner_statement := case when %9$s and coalesce(current_setting('scanner.writer', true), '') = ''
                then left(current_query(), {longest_statement}) end;
            scanner_weight := 1 + (
                coalesce(pg_column_size(scanner_owners), 0) + coalesce(octet_length(scanner_statement), 0)
            ) / 512;
            if setval(
                'scanner.inbox_level_%1$s',
                coalesce(pg_sequence_last_value('scanner.inbox_level_%1$s'), 0) + scanner_weight
            ) > {capacity} then
                perform {note_missed};
                exit scanner_noting;
            end if;

-- name: note_missed
-- A sweep makes up for a change that the inbox did not get.
setval('scanner.inbox_missed_%1$s', (extract(epoch from clock_timestamp()) * 1000000)::bigint)

-- name: make
-- A block that makes the functions of the tables in `names` what scanner.watches says. It locks no
-- table. A function lives beside its table, so that a dump without the scanner schema has it.
    declare
        table_name text;
        relation regclass;
        watched jsonb;
        watching record;
        blocks text;
        home regnamespace;
        routine text;
        statement text;
    begin
        foreach table_name in array names loop
            relation := {table_named};
            blocks := '';
            watched := jsonb_build_object('columns', '[]'::jsonb);
            for watching in
                select feed, bool_or((installed -> 'causes')::boolean) as causes,
                    array_agg(distinct name collate "C" order by name collate "C") as columns,
                    -- The scanner's own write is noted if any other source may have to follow it.
                    case when count(distinct installed -> 'writer') = 1 then min(installed ->> 'writer') else '/' end
                        as writer
                from scanner.watches join (
                    select attname::text from pg_attribute where attrelid = relation and attnum > 0 and not attisdropped
                    union all select '' where relation is not null
                ) c (name) on tables -> table_name ? name
                where tables ? table_name
                group by feed order by feed
            loop
                if to_regclass('scanner.inbox_level_' || watching.feed) is null then
                    execute format('create sequence scanner.inbox_level_%s minvalue 0', watching.feed);
                end if;
                if to_regclass('scanner.inbox_missed_' || watching.feed) is null then
                    execute format('create sequence scanner.inbox_missed_%s minvalue 0', watching.feed);
                end if;
                watched := jsonb_build_object('columns', watched -> 'columns' || to_jsonb(watching.columns));
                select blocks || format(
                    {note_change}, watching.feed, table_name, watching.columns, cardinality(watching.columns),
                    string_agg(format(owner, 'scanner_new', quoted), ',' order by place),
                    string_agg(format(has_owner, 'scanner_new', quoted), ' or ' order by place),
                    string_agg(format(owner, 'scanner_old', quoted), ',' order by place),
                    string_agg(format(has_owner, 'scanner_old', quoted), ' or ' order by place),
                    watching.causes::text, watching.writer,
                    string_agg(format(elements, 'scanner_new', quoted), '' order by place),
                    string_agg(format(elements, 'scanner_old', quoted), '' order by place),
                    case when bool_or(is_array) then 'unnest' end,
                    case when bool_or(is_array) then
                        ' if cardinality(scanner_owners) > 1000 then raise too_many_rows; end if;'
                    end
                ) into blocks
                from unnest(watching.columns) with ordinality c (name, place), quote_ident(name) quoted,
                    concat(case when cardinality(watching.columns) > 1 then format(' %L ||', place || ':') end) prefix,
                    lateral (select exists (select from {columns} and attname = name and typcategory = 'A')) a (is_array),
                    -- Templates in their turn, for a transition table and the column. The column with no
                    -- name stands for any change, so every row has a value in it.
                    lateral (
                        select case
                                when name = '' then prefix || ' text ''*'''
                                when is_array then ' null::text'
                                else prefix || ' %s.%s::text'
                            end,
                            case when name = '' then 'true' else '%s.%s is not null' end,
                            case when is_array then
                                ' || array(select' || prefix || ' scanner_each::text from (select unnest(%s.%s)) e (scanner_each))'
                            end
                    ) t (owner, has_owner, elements);
            end loop;
            continue when blocks = '';

            select relnamespace into home from pg_class where oid = relation;
            if not has_schema_privilege(home, 'create') then
                home := 'scanner';
            end if;
            routine := format('%s.%I()', home, {routine_name});
            execute format(
                'create or replace function %s returns trigger language plpgsql '
                'security definer set search_path = pg_catalog, pg_temp %s as %L',
                routine,
                case when {has_formats} then
                    'set datestyle = iso set timezone = utc set intervalstyle = postgres '
                    'set bytea_output = hex set extra_float_digits = 1'
                end,
                concat(chr(10), 'begin', blocks, 'return null;', chr(10), 'end', chr(10))
            );
            -- One that a dump brought may belong to anybody. Nobody needs a grant to fire a trigger.
            if (select proowner from pg_proc where oid = routine::regprocedure)
                <> (select relowner from pg_class where oid = 'scanner.inbox'::regclass)
            then
                execute format('alter function %s owner to current_user', routine);
            end if;
            -- The owners of the table and the schema get one all the same, or their own
            -- GRANT ON ALL FUNCTIONS IN SCHEMA would fail.
            for statement in
                select format('revoke all on function %s from %s cascade', routine,
                    case grantee when 0 then 'public' else grantee::regrole::text end)
                from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
                where oid = routine::regprocedure and grantee <> proowner and grantor = proowner
                union all
                select format('grant execute on function %s to %s with grant option', routine, role::regrole)
                from (
                    select relowner from pg_class where oid = relation
                    union select nspowner from pg_namespace where oid = home
                ) owners (role)
                where role <> (select proowner from pg_proc where oid = routine::regprocedure)
            loop
                execute statement;
            end loop;
        end loop;
    end;

-- name: remake
-- The body of one DO block.
declare
    names text[] := {names};
begin
{make}
end

-- name: lacking
-- The watched tables that have no function, as after an upgrade, with the profiles that watch them.
select table_name, array_agg(distinct profile) as profiles
from scanner.watches, jsonb_object_keys(tables) table_name, lateral (select {table_named}) t (relation)
where relation is not null and {routine_of} is null
group by table_name order by table_name
