-- Logical replication of the control tables. Any role may read these catalogs.

-- name: names
-- The publications that hold a table of the scanner's, or would take a new one in.
-- PostgreSQL 14 has no pg_publication_namespace, so that catalog is reached through pg_depend.
array(
    select quote_ident(pubname) from pg_publication p
    where puballtables
        or exists (
            select from pg_publication_rel r join pg_class c on c.oid = r.prrelid
            where r.prpubid = p.oid and c.relnamespace = to_regnamespace('scanner')
        )
        or pubname in (
            select (pg_identify_object_as_address(classid, objid, 0)).object_args[1] from pg_depend
            where classid = to_regclass('pg_catalog.pg_publication_namespace')
                and refclassid = 'pg_namespace'::regclass and refobjid = to_regnamespace('scanner')
        )
    order by pubname
)

-- name: publishing
-- A slot does not say which publications its reader asks for, so any idle one may be meant.
select {names} as names, array(
    select slot_name::text from pg_replication_slots
    where database = current_database() and plugin = 'pgoutput' and not active order by 1
) as idle_slots

-- name: guard
-- The body of a DO block, which fails if a migration would change what is published.
declare
    publications text[] := {names};
    installed integer := 0;
begin
    if cardinality(publications) = 0 then
        return;
    end if;
    if to_regclass('scanner.migrations') is not null then
        select coalesce(max(version), 0) into installed from scanner.migrations;
    end if;
    if installed < {version} then
        raise exception using errcode = 'object_not_in_prerequisite_state', hint = {steps},
            message = format({danger}, array_to_string(publications, ', '));
    end if;
end

-- name: subscriber
-- The body of a DO block, which migrates a subscriber's tables and leaves their rows as they were.
-- The ledger's rows are the publisher's: one written here would collide with its copy, and one that
-- has arrived does not prove that the migration ran here. So a comment records that instead.
declare
    arrived jsonb;
    prepared integer;
begin
    perform pg_advisory_xact_lock(hashtext('scanner.install'), 0);
    if to_regclass('scanner.migrations') is not null then
        lock table scanner.migrations in access exclusive mode;
        select jsonb_agg(m), max(version) into arrived, prepared from scanner.migrations m;
        if arrived is not null
            and not exists (select from pg_subscription_rel where srrelid = 'scanner.migrations'::regclass)
        then
            raise exception 'the scanner is installed in this database itself, so its rows would collide with a publisher''s. Is this the subscriber''s URL? If so, run `scanner uninstall` on it first';
        end if;
        prepared := coalesce(
            substring(col_description('scanner.migrations'::regclass, 1) from '^Subscriber at version ([0-9]+)$')::integer,
            prepared
        );
        delete from scanner.migrations;
        insert into scanner.migrations (version, name) select generate_series(1, prepared), '';
    end if;

    execute {schema};

    delete from scanner.migrations;
    insert into scanner.migrations select * from jsonb_populate_recordset(null::scanner.migrations, arrived);
    comment on column scanner.migrations.version is 'Subscriber at version {version}';
end
