-- name: lock
-- Racing installs run one after another.
select pg_advisory_xact_lock(hashtext('scanner.install'), 0)

-- name: await_pages
-- Every page reads the ledger first, so with it locked no page sees two versions or deadlocks with
-- a migration. The application never reads it, and so does not queue behind this lock.
    if to_regclass('scanner.migrations') is not null then
        if (select max(version) from scanner.migrations) < {version} then
            lock table scanner.migrations in access exclusive mode;
        end if;
    end if;

-- name: schema
-- The body of one DO block, so it is atomic even when a migration tool opens no transaction.
declare
    daemon_roles name[] := '{}';
    old_objects oid[];
    wanted text;
    grantee name;
    statement text;
begin
    perform pg_advisory_xact_lock(hashtext('scanner.install'), 0);
{guard}
{await_pages}

    select coalesce(array_agg(objid) || array_agg(refobjid), '{}') into old_objects
    from pg_depend
    where refclassid = 'pg_namespace'::regclass and refobjid = to_regnamespace('scanner');

    if to_regnamespace('scanner') is null then
        create schema scanner;
    end if;
    if to_regclass('scanner.migrations') is null then
        create table scanner.migrations (
            version integer primary key,
            name text not null,
            applied_at timestamptz not null default now()
        );
    end if;
    if (select max(version) from scanner.migrations) > {version} then
        raise exception 'the scanner schema is at version %, newer than this release (%): upgrade the scanner',
            (select max(version) from scanner.migrations), {version};
    end if;

    -- Roles that could run the daemon before an upgrade can run it afterwards.
    select coalesce(array_agg(r.rolname), '{}') into daemon_roles
    from pg_class c, aclexplode(c.relacl) a, pg_roles r
    where c.oid = to_regclass('scanner.cursors') and a.privilege_type = 'INSERT'
        and r.oid = a.grantee and r.oid <> c.relowner;

{migrations}

    -- Default privileges can open new objects to PUBLIC or to client roles. Close them again.
    for statement in
        select distinct format('revoke all on %s %s from %s', o.kind, o.name,
            case a.grantee when 0 then 'public' else a.grantee::regrole::text end)
        from (
            select oid, 'schema', 'scanner', nspacl, nspowner from pg_namespace
            where nspname = 'scanner'
            union all
            select oid, case relkind when 'S' then 'sequence' else 'table' end,
                oid::regclass::text, relacl, relowner
            from pg_class where relnamespace = 'scanner'::regnamespace
            union all
            select oid, 'function', oid::regprocedure::text,
                coalesce(proacl, acldefault('f', proowner)), proowner
            from pg_proc where pronamespace = 'scanner'::regnamespace
        ) o (oid, kind, name, acl, owner), aclexplode(o.acl) a
        where a.grantee = 0 or (a.grantee <> o.owner and o.oid <> all (old_objects))
    loop
        execute statement;
    end loop;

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
        execute format('revoke insert, update, delete on scanner.migrations from %I', grantee);
    end loop;
end

-- name: migration
    if not exists (select from scanner.migrations where version = {version}) then
        execute {body};
        insert into scanner.migrations (version, name) values ({version}, {name});
    end if;

-- name: version
select coalesce(max(version), 0) from scanner.migrations

-- name: registered
select exists (select from scanner.profiles where profile = :profile)
    and :sources::text[] <@ array(select source from scanner.cursors where profile = :profile)
