-- name: show_tree
-- The server then sends each statement's {stage} tree, and also writes it to its log.
set local client_min_messages = log;
set local debug_pretty_print = off;
set local debug_print_{stage} = on

-- name: row_security
-- While it is off, a statement on a table with row security cannot even be prepared.
set local row_security = {state}

-- name: select
-- Never run. The server parses it, and its tree shows which privileges the expression needs.
select {expression} from {table}

-- name: column_numbers
select attname::text, attnum from pg_attribute where attrelid = :table::oid and not attisdropped

-- name: default_sequences
-- Those that the defaults of all but these columns draw on. An identity column needs no privilege.
select s.oid from pg_attrdef a
join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = a.oid and d.refclassid = 'pg_class'::regclass
join pg_class s on s.oid = d.refobjid and s.relkind = 'S'
where a.adrelid = :table::oid and a.adnum <> all (:given::smallint[])

-- name: closed_schemas
-- Those that hold something that the profile names, with the schema or through the search path.
select quote_ident(nspname) from pg_namespace n
where nspname <> 'scanner' and not has_schema_privilege(n.oid, 'usage') and exists (
    select from (
        select relname from pg_class where relnamespace = n.oid
        union all select proname from pg_proc where pronamespace = n.oid
        union all select typname from pg_type where typnamespace = n.oid
    ) held (name)
    where (nspname::text, name::text) in (select * from unnest(:schemas::text[], :names::text[]))
        or name = any (:bare_names::text[]) and nspname in (
            select trim(entry, ' "') from unnest(string_to_array(current_setting('search_path'), ',')) entry
        )
)
order by 1

-- name: lacking
-- For each object, the privileges that the role lacks, as GRANT spells them. Column 0 stands for
-- every column. A need with no column, such as that of count(*) or of a row lock, is met by any.
with needs as (
    select distinct * from unnest(:objects::oid[], :privileges::text[], :columns::smallint[]) n (object, privilege, number)
),
unmet as (
    select * from needs n where case
        when privilege = 'EXECUTE' then not has_function_privilege(object, privilege)
        when privilege = 'USAGE' then not has_sequence_privilege(object, 'usage, update')
        when privilege = 'DELETE' then not has_table_privilege(object, privilege)
        when number is null then not has_any_column_privilege(object, privilege) and not exists (
            select from needs other where (other.object, other.privilege) = (n.object, n.privilege) and other.number is not null
        )
        when number = 0 then exists (
            select from pg_attribute where attrelid = object and attnum > 0 and not attisdropped
                and not has_column_privilege(object, attnum, privilege)
        )
        else not has_column_privilege(object, number, privilege)
    end
),
spelt as (
    select object, privilege, privilege || case
        when privilege in ('EXECUTE', 'USAGE', 'DELETE') or bool_or(number = 0) then ''
        else format(' (%s)', string_agg(quote_ident(attname), ', ' order by attnum < 0, abs(attnum)))
    end as words
    from unmet left join pg_attribute on attrelid = object and attnum = coalesce(
        number,
        (select min(number) from needs where needs.object = unmet.object and number > 0),
        (select conkey[1] from pg_constraint where conrelid = object and contype = 'p'),
        (select min(attnum) from pg_attribute where attrelid = object and attnum > 0 and not attisdropped)
    )
    group by object, privilege
)
select string_agg(words, ', ' order by array_position('{SELECT,INSERT,UPDATE,DELETE}', privilege)) as privileges,
    case o.type when 'sequence' then 'SEQUENCE ' when 'function' then 'FUNCTION ' when 'aggregate' then 'FUNCTION ' else '' end
        || o.identity as object
from spelt, pg_identify_object(
    case privilege when 'EXECUTE' then 'pg_proc'::regclass else 'pg_class'::regclass end, object, 0
) o
where o.schema <> 'scanner'
group by o.type, o.identity order by o.identity
