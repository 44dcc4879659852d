-- name: links
-- The table's one-column foreign keys, in the order of its columns.
select quote_ident(a.attname) as column, format('%I.%I', n.nspname, p.relname) as parent,
    quote_ident(pa.attname) as parent_key
from pg_constraint c
join pg_attribute a on a.attrelid = c.conrelid and a.attnum = c.conkey[1]
join pg_attribute pa on pa.attrelid = c.confrelid and pa.attnum = c.confkey[1]
join pg_class p on p.oid = c.confrelid
join pg_namespace n on n.oid = p.relnamespace
where c.conrelid = :table::text::regclass and c.contype = 'f' and cardinality(c.conkey) = 1
    and c.conparentid = 0 and c.confrelid <> c.conrelid
order by a.attnum, c.conname
