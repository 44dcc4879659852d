-- A tenant's rows, here and in every other table but the outbox, have `name@schema` as their profile.
alter table scanner.profiles
    add tables jsonb,  -- without `schemas`: the schema and OID that each unqualified name meant
    add schema_oid oid,  -- of a tenant, when it was last registered
    add set_up boolean not null default false;  -- whether that schema has had its setup and triggers

-- Says which of these names has come to mean another table, on the caller's search path.
-- A table that was moved keeps its OID, and one that was restored or rebuilt keeps its schema.
create function scanner.other_table(profile text, names text[]) returns text
language plpgsql stable
as $$
begin
    return (
        select format('%I now means %I.%1$I, and was installed as %3$I.%1$I', t.key, n.nspname, t.value ->> 0)
        from scanner.profiles p, jsonb_each(p.tables) t,
            lateral (select * from pg_catalog.pg_class where oid = to_regclass(quote_ident(t.key)) offset 0) c,
            lateral (select * from pg_catalog.pg_namespace where oid = c.relnamespace offset 0) n
        where p.profile = $1 and t.key = any ($2) and n.nspname <> t.value ->> 0 and c.oid::text <> t.value ->> 1
        order by t.key limit 1
    );
end
$$;
