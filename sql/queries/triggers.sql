-- The triggers on watched tables. Making or dropping one stops its table's writes until the commit.

-- name: is_ours
-- Of a row of pg_proc. The second form is that of schema versions 8 to 10.
prorettype = 'trigger'::regtype and (
    proname ~ '^scanner_watch_[0-9a-f]{16}$'
    or proname ~ '^watch_[0-9a-f]{16}$' and pronamespace = to_regnamespace('scanner')
)

-- name: watched
-- Every watched table, and whether one of these profiles watches it. NULL stands for all profiles.
select table_name, bool_or(:profiles::text[] is null or profile = any (:profiles)) as chosen
from scanner.watches, jsonb_object_keys(tables) table_name group by table_name

-- name: nothing_watched
-- Stands in for `watched` when every trigger is to be dropped.
select null::text as table_name, false as chosen where false

-- name: changes
-- One row for each table whose triggers are not as they should be, with the statements that mend
-- them. `watched_as` is set if changes to the table may have gone unnoticed.
with routines as materialized (
    select table_name, chosen, relation, {routine_of} as routine
    from ({watched}) w, lateral (select {table_named}) t (relation)
), wanted as materialized (
    select table_name, relid, routine, event, referencing, 'scanner_watch_' || event as name
    from routines, lateral ({family}) f, (values
        ('insert', 'referencing new table as scanner_new'),
        ('update', 'referencing new table as scanner_new old table as scanner_old'),
        ('delete', 'referencing old table as scanner_old'),
        ('truncate', '')
    ) e (event, referencing)
    where chosen and routine is not null
        and (select relkind from pg_class where oid = relid) in ('r', 'p')
), steps (relid, watched_as, statement) as (
    select relid, table_name, format(
        'create or replace trigger %I after %s on %s %s for each statement execute function %s',
        name, event, relid, referencing, routine::regprocedure
    )
    from wanted where not exists (
        select from pg_trigger where (tgrelid, tgname, tgfoid) = (relid, name, routine) and tgenabled in ('O', 'A')
    )
    union all
    select tgrelid::regclass, null, format('drop trigger if exists %I on %s', tgname, tgrelid::regclass)
    from pg_proc p
    join pg_depend d on (d.refclassid, d.refobjid, d.classid) = (p.tableoid, p.oid, 'pg_trigger'::regclass)
    join pg_trigger t on t.oid = d.objid
    where {is_ours} and pg_has_role(proowner, 'usage')
        and not exists (select from routines where routine = p.oid and not chosen)
        and not exists (select from wanted where (relid, name) = (tgrelid, tgname))
)
select relid::text as relation, min(watched_as) as watched_as,
    string_agg(statement, '; ' order by watched_as nulls first, statement) as statements
from steps group by relid order by min(watched_as) nulls last, relid

-- name: apply
-- Statements that make one `change`.
    if change.watched_as is not null then  -- first, so that no writer waits for a page
        perform from scanner.watches where tables ? change.watched_as for no key update;
    end if;
    begin
        execute change.statements;
    exception when lock_not_available then
        raise exception '% is busy', change.relation using errcode = '55P03';
    end;
    if change.watched_as is not null then
        update scanner.watches set sweep_owed_at = clock_timestamp() where tables ? change.watched_as;
    end if;

-- name: apply_each
-- The body of one DO block, which makes the {changes}.
declare
    patience text := current_setting('lock_timeout');
    change record;
begin
    perform set_config('lock_timeout', '100ms', true);
    for change in {changes} loop
{apply}
    end loop;
    perform set_config('lock_timeout', patience, true);
end

-- name: one_change
-- One row of `changes`, written out so that a table can have a transaction to itself.
select {relation}::text as relation, {watched_as}::text as watched_as, {statements}::text as statements

-- name: unused_functions
-- Statements that drop the functions that no trigger calls and no watch names.
select format('drop function if exists %s', oid::regprocedure) from pg_proc p
where {is_ours} and pg_has_role(proowner, 'usage')
    and not exists (select from pg_depend where (refclassid, refobjid) = (p.tableoid, p.oid))
    and oid <> all (array(
        select routine from ({watched}) w, lateral (select {table_named}) t (relation),
            lateral (select {routine_of}) r (routine)
        where routine is not null
    ))

-- name: unused_feeds
-- Statements that drop the sequences, and the inbox's rows, of feeds that no source reads.
select format('drop sequence if exists %s; delete from scanner.inbox where feed = %s', c.oid::regclass, n.feed)
from pg_class c, lateral (select (regexp_match(relname, '^inbox_(level|missed)_([0-9]+)$'))[2]::integer) n (feed)
where relnamespace = 'scanner'::regnamespace and relkind = 'S' and pg_has_role(relowner, 'usage')
    and n.feed is not null and not exists (select from scanner.watches w where w.feed = n.feed)

-- name: run_each
-- The body of one DO block.
declare
    statement text;
begin
    for statement in {statements} loop
        execute statement;
    end loop;
end

-- name: tables
-- Every table that has one of the scanner's triggers.
select distinct tgrelid::regclass::text from pg_trigger join pg_proc p on p.oid = tgfoid
where {is_ours} order by 1
