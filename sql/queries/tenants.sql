-- name: schemas
-- Every schema that could be a tenant.
select nspname::text, oid from pg_namespace
where nspname !~ '^pg_' and nspname not in ('information_schema', 'scanner')

-- name: listed
-- The names that a profile's own query of `schemas` returns.
select distinct name::text from {query} listed (name) where name is not null

-- name: bodies
-- The source of the application's functions that have one of these names, in any schema.
select distinct prosrc from pg_proc
where proname = any (:names::text[]::name[]) and pronamespace <> 'pg_catalog'::regnamespace

-- name: own_names
-- Which of these names are tables or views in at least one of these schemas.
select distinct relname::text from pg_class
where relname = any (:names::text[]::name[]) and relkind in ('r', 'p', 'v', 'm', 'f')
    and relnamespace in (select unnest(:schemas::oid[]))

-- name: tables_named
-- Which of these pairs of a schema and a name exist as relations.
select format('%I.%I', nspname, relname)
from unnest(:schemas::text[], :names::text[]) named (schema, name)
join pg_namespace n on nspname = schema
join pg_class on relnamespace = n.oid and relname = name
order by 1

-- name: lacks_usage
-- One row if this role may not use the schema, with the names that a GRANT needs.
select quote_ident(nspname), quote_ident(current_user) from pg_namespace
where nspname = :schema and not has_schema_privilege(oid, 'usage')

-- name: strays
-- The names that should mean a table of the tenant's, and fall through to another schema.
select quote_ident(name), found.schema from unnest(:names::text[]) name, lateral (
    select (select nspname::text from pg_namespace where oid = relnamespace) as schema
    from pg_class where oid = to_regclass(quote_ident(name)) offset 0
) found
where found.schema <> :schema

-- name: standing
-- For each known tenant of a profile, whether it is set up and has a cursor for every source.
select p.profile, p.schema_oid, p.set_up, :sources::text[] <@ array(
    select source from scanner.cursors c where c.profile = p.profile
) as registered
from scanner.profiles p where starts_with(p.profile, :profile || '@')

-- name: mark_set_up
update scanner.profiles set set_up = true where profile = {profile} and not set_up

-- name: other_table
-- A message if one of these names now means another table than the profile was installed for.
select scanner.other_table(:profile, :names::text[])

-- name: pin
-- The body of one DO block. A name that means nothing for now keeps what it meant.
declare
    names text[] := array[{names}]::text[];
    problem text := scanner.other_table({profile}, names);
    meant jsonb;
begin
    if problem is not null then
        raise exception using message = {profile} || ': ' || problem || '. ' || {advice};
    end if;
    select jsonb_object_agg(name, pin) filter (where pin is not null) into meant
    from unnest(names) name, coalesce(
        (
            select jsonb_build_array(nspname, c.oid::text)
            from pg_class c join pg_namespace n on n.oid = relnamespace
            where c.oid = to_regclass(quote_ident(name)) and relkind in ('r', 'p', 'v', 'm', 'f') and nspname !~ '^pg_'
        ),
        (select tables -> name from scanner.profiles where profile = {profile})
    ) pin;
    update scanner.profiles set tables = meant where profile = {profile} and tables is distinct from meant;
end

-- name: use_schema
-- For a printed script, which may be run outside any transaction.
reset search_path;
select set_config('search_path', concat_ws(', ', quote_ident({schema}), nullif(current_setting('search_path'), '')), false)

-- name: broadcast
-- Repeats are merged, and each tenant whose schema is still there gets what is left.
with tenants as materialized (
    select profile from scanner.profiles
    where starts_with(profile, :profile || '@')
        and to_regnamespace(quote_ident(substr(profile, length(:profile) + 2))) is not null
), taken as (
    delete from scanner.catalog_inbox where ctid = any (array(
        select ctid from scanner.catalog_inbox where profile = :profile order by id
        limit (select greatest(1, :rows::bigint / greatest(count(*), 1)) from tenants)
        for update skip locked
    ))
    returning id, scope_id, token, changed_at
), passed_on as (
    insert into scanner.catalog_inbox (profile, scope_id, token, changed_at)
    select profile, changes.* from tenants, (
        select scope_id, (array_agg(token order by id desc))[1], min(changed_at) from taken group by scope_id
    ) changes
)
select count(*) from taken

-- name: any_broadcast
-- Whether a catalog change is waiting to be passed on to the profile's tenants.
select (select id from scanner.catalog_inbox where profile = :profile order by id limit 1) is not null as due
