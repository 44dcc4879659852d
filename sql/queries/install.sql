-- name: lock
-- Racing installs run one after another.
select pg_advisory_xact_lock(hashtext('scanner.install'), 0)

-- name: is_ours
-- Whether a schema named scanner has the scanner's ledger and cursors. It needs no privilege.
(
    select count(*) = 4 from pg_class c join pg_attribute a on a.attrelid = c.oid
    where c.relnamespace = to_regnamespace('scanner') and c.relname in ('migrations', 'cursors')
        and (c.relname::text, a.attname::text, a.atttypid::regtype::text) in (
            ('migrations', 'version', 'integer'), ('migrations', 'name', 'text'),
            ('migrations', 'applied_at', 'timestamp with time zone'), ('cursors', 'watermark_id', 'text')
        )
)

-- name: contents
-- The objects in the schema. Default privileges that are set for it are not among them.
array(
    select objid from pg_depend
    where refclassid = 'pg_namespace'::regclass and refobjid = to_regnamespace('scanner') and deptype = 'n'
)

-- name: standing
select case when {is_ours} then 'ours' when cardinality({contents}) = 0 then 'absent' else 'foreign' end

-- name: granted
-- A role that was let in only to make backups can read every table, and call nothing.
select exists (
    select from pg_proc where pronamespace = to_regnamespace('scanner') and has_function_privilege(oid, 'execute')
)

-- name: await_pages
-- Every page reads the ledger first, so with it locked no page sees two versions or deadlocks with
-- a migration. The application never reads it, and so does not queue behind this lock.
    if {is_ours} then
        if (select max(version) from scanner.migrations) < {version} then
            lock table scanner.migrations in access exclusive mode;
        end if;
    end if;

-- name: ledger
create table scanner.migrations (
            version integer primary key,
            name text not null,
            applied_at timestamptz not null default now()
        )

-- name: schema
-- The body of one DO block, so it is atomic even when a migration tool opens no transaction.
declare
    names text[] := array[{names}];
    bodies text[] := array[{bodies}];
    daemon_roles name[] := '{}';
    old_objects oid[];
    new_objects oid[];
    restored boolean := false;
    wanted text;
    grantee name;
begin
    perform pg_advisory_xact_lock(hashtext('scanner.install'), 0);
{guard}
{await_pages}

    old_objects := {contents} || to_regnamespace('scanner')::oid;
    if not {is_ours} then
        if cardinality({contents}) > 0 then
            raise exception using message = {foreign};
        end if;
        if to_regnamespace('scanner') is null then
            create schema scanner;
        end if;
        {ledger};
    elsif not exists (select from scanner.migrations) then
{recognise}
        -- The restore made every object anew, under this database's default privileges.
        restored := true;
        old_objects := '{}';
    end if;
    if (select max(version) from scanner.migrations) > {version} then
        raise exception 'the scanner schema is at version %, newer than this release (%): upgrade the scanner',
            (select max(version) from scanner.migrations), {version};
    end if;

    -- Roles that could run the daemon before an upgrade can run it afterwards. In a copy, one that
    -- can write the ledger too has its rights from default privileges, and not from `--grant`.
    select coalesce(array_agg(r.rolname), '{}') into daemon_roles
    from pg_class c, aclexplode(c.relacl) a, pg_roles r
    where c.oid = to_regclass('scanner.cursors') and a.privilege_type = 'INSERT'
        and r.oid = a.grantee and r.oid <> c.relowner
        and not (restored and has_table_privilege(r.oid, 'scanner.migrations', 'insert'));

    for step in 1 .. cardinality(bodies) loop
        continue when exists (select from scanner.migrations where version = step);
        execute bodies[step];
        insert into scanner.migrations (version, name) values (step, names[step]);
    end loop;

    new_objects := array(
        select unnest({contents} || to_regnamespace('scanner')::oid) except select unnest(old_objects)
    );
{access};

    foreach wanted in array array[{grants}]::text[] loop
        select rolname into grantee from pg_roles
        where rolname in (wanted, lower(wanted), trim(wanted, '"'))
        order by rolname = wanted desc limit 1;
        if grantee is null then
            raise exception 'role "%" does not exist', wanted;
        end if;
        daemon_roles := daemon_roles || grantee;
    end loop;
    foreach grantee in array daemon_roles loop
        continue when quote_ident(grantee) = (
            select relowner::regrole::text from pg_class where oid = 'scanner.migrations'::regclass
        );
        execute format('grant usage on schema scanner to %I', grantee);
        execute format('grant execute on all functions in schema scanner to %I', grantee);
        execute format(
            'grant select, insert, update, delete on all tables in schema scanner to %I', grantee);
        execute format('grant select on all sequences in schema scanner to %I', grantee);
        execute format('revoke insert, update, delete on scanner.migrations from %I', grantee);
    end loop;
end

-- name: shape
-- One line for each thing in the schema that a dump keeps, the same on every version of PostgreSQL.
array(
    with relations as (
        select oid, relname, relkind, relreplident, reloptions from pg_class
        where relnamespace = to_regnamespace('scanner')
    )
    select format('relation %s %s %s %s', relname, relkind, relreplident,
        array(select split_part(option, '=', 1) from unnest(reloptions) option order by 1))
    from relations
    union all
    select format('column %s.%s %s %s %s', relname, attname, format_type(atttypid, atttypmod), attnotnull, atthasdef)
    from relations join pg_attribute on attrelid = relations.oid
    where relkind in ('r', 'p') and attnum > 0 and not attisdropped
    union all
    select format('constraint %s.%s', relname, conname)
    from relations join pg_constraint on conrelid = relations.oid where contype <> 'n'
    union all
    select format('function %s(%s) %s', proname, oidvectortypes(proargtypes), md5(regexp_replace(prosrc, E'\\s', '', 'g')))
    from pg_proc where pronamespace = to_regnamespace('scanner')
)

-- name: recognise
-- A dump with no data leaves the ledger empty. To learn the copy's version, the migrations are run
-- one by one in a new schema, which is compared with the copy after each, and then rolled back.
-- What no migration makes, such as a watch's sequence or someone's own index, is left out of the
-- comparison. A column that no migration makes is not: it may come from a later release.
        declare
            copied text[] := {shape};
            known text[] := '{}';
            shapes jsonb := '[]';
            matched integer;
        begin
            begin
                execute format('alter schema scanner rename to %I', 'scanner_' || gen_random_uuid());
                create schema scanner;
                {ledger};
                for step in 1 .. cardinality(bodies) loop
                    execute bodies[step];
                    shapes := shapes || jsonb_build_array({shape});
                    known := known || array(select jsonb_array_elements_text(shapes -> -1));
                end loop;
                raise sqlstate 'SC000';
            exception when sqlstate 'SC000' then
                null;
            end;
            copied := array(
                select line from unnest(copied) line where line = any (known) or starts_with(line, 'column ')
            );
            select min(position) into matched
            from jsonb_array_elements(shapes) with ordinality s (shape, position)
            where shape @> to_jsonb(copied) and shape <@ to_jsonb(copied);
            if matched is null then
                raise exception using message = 'scanner.migrations is empty, as in a copy made with no data, '
                    || 'and the schema matches no version that this release knows: upgrade the scanner, or '
                    || 'if the copy was changed by hand, run `scanner uninstall` first';
            end if;
            insert into scanner.migrations (version, name)
            select step, names[step] from generate_series(1, matched) step;
        end;

-- name: version
select coalesce(max(version), 0) from scanner.migrations

-- name: registered
select exists (select from scanner.profiles where profile = :profile)
    and :sources::text[] <@ array(select source from scanner.cursors where profile = :profile)
