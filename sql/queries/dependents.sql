-- name: members
-- What is in the schema, apart from the indexes and sequences that belong to a table.
select m.name::text, o.type, o.identity from (
    select relname, tableoid, oid from pg_class c
    where relnamespace = 'scanner'::regnamespace and relkind not in ('i', 'I') and not exists (
        select from pg_depend where (classid, objid) = (c.tableoid, c.oid) and deptype in ('i', 'a')
            and refclassid = 'pg_class'::regclass
    )
    union all
    select proname, tableoid, oid from pg_proc where pronamespace = 'scanner'::regnamespace
) m (name, class, id), pg_identify_object(class, id, 0) o
order by 1

-- name: recorded
-- What the catalog knows to depend on the schema from outside it: all that CASCADE would take.
with ours (class, id) as (
    select tableoid, oid from pg_class where relnamespace = 'scanner'::regnamespace
    union all select tableoid, oid from pg_proc where pronamespace = 'scanner'::regnamespace
    union all select tableoid, oid from pg_type where typnamespace = 'scanner'::regnamespace
    union all select tableoid, oid from pg_namespace where nspname = 'scanner'
)
select distinct
    case when viewed.type is null then o.type else viewed.type end as kind,
    coalesce(viewed.identity, o.identity) as name,
    case
        when viewed.type is not null then format('DROP %s %s', upper(viewed.type), viewed.identity)
        when a.attgenerated <> '' and f.oid is not null then
            format('ALTER TABLE %s ALTER COLUMN %I DROP EXPRESSION', home.identity, a.attname)
        when f.oid is not null then format('ALTER TABLE %s ALTER COLUMN %I DROP DEFAULT', home.identity, a.attname)
        when k.contypid <> 0 then format('ALTER DOMAIN %s DROP CONSTRAINT %I', k.contypid::regtype, k.conname)
        when k.oid is not null then format('ALTER TABLE %s DROP CONSTRAINT %I', home.identity, k.conname)
        when a.attname is not null then format('ALTER TABLE %s DROP COLUMN %I', home.identity, a.attname)
        else format('DROP %s %s', upper(o.type), o.identity)
    end as cure
from pg_depend d
join ours on (ours.class, ours.id) = (d.refclassid, d.refobjid)
cross join pg_identify_object(d.classid, d.objid, d.objsubid) o
left join pg_trigger t on (t.tableoid, t.oid) = (d.classid, d.objid)
left join pg_rewrite r on (r.tableoid, r.oid) = (d.classid, d.objid)
left join pg_attrdef f on (f.tableoid, f.oid) = (d.classid, d.objid)
left join pg_policy p on (p.tableoid, p.oid) = (d.classid, d.objid)
left join pg_constraint k on (k.tableoid, k.oid) = (d.classid, d.objid)
left join pg_class c on c.oid = coalesce(
    t.tgrelid, r.ev_class, f.adrelid, p.polrelid, k.conrelid,
    case when d.classid = 'pg_class'::regclass then d.objid end
)
left join pg_attribute a on a.attrelid = c.oid and a.attnum = coalesce(f.adnum, d.objsubid)
left join pg_identify_object(c.tableoid, c.oid, 0) home on true
left join pg_identify_object(c.tableoid, c.oid, 0) viewed on r.rulename = '_RETURN' or c.relkind in ('v', 'm') and a.attnum > 0
where d.deptype = 'n' and coalesce(home.schema, o.schema, '') <> 'scanner'
    and not coalesce(t.tgparentid <> 0 or starts_with(t.tgname, 'scanner_watch_') or k.conparentid <> 0, false)
order by 1, 2

-- name: functions
-- The catalog records nothing about what a body in quotes uses, so these have to be read.
select o.type, o.identity, p.prosrc as body, l.lanname in ('sql', 'plpgsql') as is_sql, path.searched,
    array(
        select (pg_identify_object(t.tableoid, t.oid, 0)).identity from pg_trigger t
        where tgfoid = p.oid and tgparentid = 0 order by 1
    ) as triggers
from pg_proc p
join pg_language l on l.oid = p.prolang and l.lanname not in ('c', 'internal'),
pg_identify_object(p.tableoid, p.oid, 0) o,
lateral (
    select exists (select from unnest(p.proconfig) setting where setting ~ '^search_path=.*\mscanner\M')
) path (searched)
where p.pronamespace <> 'scanner'::regnamespace and not pg_is_other_temp_schema(p.pronamespace)
    and p.proname !~ '^scanner_watch_[0-9a-f]+$'
    and (p.prosrc ilike '%scanner%' or path.searched)
order by 2
