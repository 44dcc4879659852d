-- Who may do what in the scanner schema. docs/operate/privileges.md says it in words.

-- name: access
-- One PL/pgSQL block. {new_objects} are the OIDs of what was only just made, and so can have no
-- grant by hand. It changes only what the caller owns, and nothing that is already right.
declare
    home oid := to_regnamespace('scanner');
    ledger oid := to_regclass('scanner.migrations');
    fresh oid[] := {new_objects};
    clients oid[];
    relations oid[];
    old_tables oid[];
    sample oid;
    reader record;
    statement text;
begin
    perform pg_advisory_xact_lock(hashtext('scanner.install'), 0);
    clients := {clients};
    select coalesce(array_agg(oid) filter (where pg_has_role(relowner, 'usage')), '{}'),
        array_agg(oid) filter (where relkind <> 'S' and oid <> all (fresh))
    into relations, old_tables
    from pg_class where relnamespace = home and relkind in ('r', 'p', 'v', 'S');

    for statement in {revokes} loop
        execute statement;
    end loop;

    select c.oid into sample from {dumped} limit 1;
    for reader in {readers} loop
        if not has_schema_privilege(reader.oid, home, 'usage')
            and (select pg_has_role(nspowner, 'usage') from pg_namespace where oid = home)
        then
            execute format('grant usage on schema scanner to %I', reader.rolname);
        end if;
        select string_agg(relation::regclass::text, ', ') into statement
        from unnest(relations) relation where not has_table_privilege(reader.oid, relation, 'select');
        if statement is not null then
            execute format('grant select on %s to %I', statement, reader.rolname);
        end if;
    end loop;
end

-- name: clients
-- The roles of a provider's API, with each role that one of them can act as.
array(
        select r.oid from pg_roles api, pg_roles r
        where api.rolname ~ '^(anon|anonymous|web_anon|authenticated|authenticator|service_role)(_|$)'
            and not api.rolsuper and pg_has_role(api.oid, r.oid, 'member')
    )

-- name: revokes
-- All that PUBLIC has, and what default privileges put on a new object. Those that were set for
-- this schema alone were meant, unless they are a client's. Sequences are also made between
-- upgrades, so each of them counts as new, except that a reader keeps SELECT.
-- Objects are grouped by their privileges, since thousands of sequences have the same.
select format('revoke %s on %s %s from %s cascade', string_agg(distinct a.privilege_type, ', '), o.kind,
            case o.kind when 'schema' then 'scanner' else (
                select string_agg(case o.kind when 'routine' then id::regprocedure::text else id::regclass::text end, ', ')
                from unnest(o.ids) id
            ) end,
            case a.grantee when 0 then 'public' else a.grantee::regrole::text end)
        from (
            select kind, letter, acl, owner, oid = any (fresh) as is_new, array_agg(oid) as ids from (
                select oid, 'schema', 'n', nspacl, nspowner from pg_namespace where oid = home
                union all
                select oid, case relkind when 'S' then 'sequence' else 'table' end,
                    case relkind when 'S' then 'S' else 'r' end, relacl, relowner
                from pg_class where relnamespace = home and relkind in ('r', 'p', 'v', 'S')
                union all
                select oid, 'routine', 'f', coalesce(proacl, acldefault('f', proowner)), proowner
                from pg_proc where pronamespace = home
            ) objects (oid, kind, letter, acl, owner)
            group by 1, 2, 3, 4, 5
        ) o, aclexplode(o.acl) a
        where pg_has_role(o.owner, 'usage') and a.grantee <> o.owner and case
            when a.grantee = 0 then true
            when not o.is_new and o.kind <> 'sequence' then false
            when not o.is_new and a.privilege_type = 'SELECT' and has_table_privilege(a.grantee, ledger, 'select')
                and a.grantee <> all (clients) then false
            else exists (
                select from pg_default_acl d, aclexplode(d.defaclacl) given
                where d.defaclrole = o.owner and d.defaclobjtype::text = o.letter
                    and (d.defaclnamespace = 0 or (d.defaclnamespace = home and a.grantee = any (clients)))
                    and (given.grantee, given.privilege_type) = (a.grantee, a.privilege_type)
            )
        end
        group by o.kind, o.ids, a.grantee

-- name: dumped
-- The tables that pg_dump locks and reads, apart from the scanner's.
pg_class c
        where c.relkind in ('r', 'p') and c.relpersistence <> 't'
            and c.relnamespace not in (home, 'pg_catalog'::regnamespace, 'information_schema'::regnamespace)
            and not exists (
                select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e' offset 0
            )

-- name: readers
-- The roles that could dump the database if the scanner were not there, and those that already
-- read all of its tables. The cheap tests come first. Groups come before their members, who then
-- need no grant of their own. A role that has no more than PUBLIC has is just part of the public.
select r.oid, r.rolname from pg_roles r
        where case
            when r.rolsuper or starts_with(r.rolname, 'pg_') or r.oid = any (clients) then false
            when pg_has_role(r.oid, 'pg_read_all_data', 'usage') then false
            when (select bool_and(has_table_privilege(r.oid, t, 'select')) from unnest(old_tables) t) then true
            when not has_table_privilege(r.oid, sample, 'select') then false
            when exists (
                select from {dumped} and not (
                    has_table_privilege(r.oid, c.oid, 'select') and has_schema_privilege(r.oid, c.relnamespace, 'usage')
                    and (not c.relrowsecurity or r.rolbypassrls or pg_has_role(r.oid, c.relowner, 'usage'))
                )
            ) then false
            else exists (
                select from (
                    select coalesce(c.relacl, acldefault('r', c.relowner)) from {dumped}
                    union all select defaclacl from pg_default_acl where defaclobjtype = 'r'
                ) lists (acl), aclexplode(acl) a
                where a.privilege_type = 'SELECT' and pg_has_role(r.oid, nullif(a.grantee, 0), 'usage')
            )
        end
        order by r.rolcanlogin, r.oid
