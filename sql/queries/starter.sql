-- name: children
-- For each foreign key that refers to the table: a formula that counts a row's children.
select p.relname as name,
    format('select count(*) from %I.%I%s where %s', n.nspname, p.relname, ' ' || own.alias, (
        select string_agg(format(
            '%s.%I = %I.%I',
            coalesce(own.alias, quote_ident(p.relname)), a.attname, t.relname, b.attname
        ), ' and ' order by k.position)
        from unnest(c.conkey, c.confkey) with ordinality k (child, parent, position)
        join pg_attribute a on a.attrelid = c.conrelid and a.attnum = k.child
        join pg_attribute b on b.attrelid = c.confrelid and b.attnum = k.parent
    )) as formula
from pg_constraint c
join pg_class t on t.oid = c.confrelid
join pg_class p on p.oid = c.conrelid
join pg_namespace n on n.oid = p.relnamespace,
-- A child with the table's own name would hide the row that the formula is about.
lateral (select case when p.relname = t.relname then quote_ident('sub_' || p.relname) end as alias) own
where c.confrelid = :table::text::regclass and c.contype = 'f' and c.conparentid = 0
order by p.relname, c.conname
