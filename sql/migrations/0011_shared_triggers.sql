-- A table has one set of triggers. They append one row to the inbox for each feed that watches the
-- table, and a feed is shared by the sources of a profile.
alter table scanner.watches
    add feed integer not null default 0,
    add tables jsonb not null default '{}',  -- the watched columns, by each table's full name
    -- The value of inbox_missed that it last owed a sweep for. It replaces `overflowed`.
    add missed bigint not null default 0;

alter table scanner.inbox
    add feed integer,
    add relation text,  -- if null, the row is only for the source that `watch` names
    add columns text[],  -- if there are several, each owner begins with its column's place, as in 2:17
    add writer text;  -- the setting scanner.writer

update scanner.watches w set
    feed = (select min(id) from scanner.watches where profile = w.profile),
    sweep_owed_at = case when overflowed then clock_timestamp() else sweep_owed_at end,
    tables = (
        select coalesce(jsonb_object_agg(format('%I.%I', nspname, relname), watched -> 'columns'), '{}')
        from jsonb_array_elements(installed -> 'tables') watched
        join pg_trigger on tgname = format('scanner_%s_insert', watched ->> 'routine')::name
        join pg_class c on c.oid = tgrelid and not relispartition
        join pg_namespace n on n.oid = relnamespace
    );

update scanner.inbox i set feed = w.feed from scanner.watches w where w.id = i.watch;
drop index scanner.inbox_oldest;
create index inbox_oldest on scanner.inbox (feed, at);

-- A trigger that turns a change away sets this sequence to the time, in microseconds.
create function scanner.inbox_missed(feed integer) returns bigint
language sql volatile security definer set search_path = ''
as $$ select coalesce(pg_sequence_last_value(to_regclass('scanner.inbox_missed_' || $1)), 0) $$;

-- The earlier triggers changed the writer's lastval(). Emptying their functions needs no lock on a
-- table, so that ends here. `install` then replaces them a table at a time.
do $$
declare
    routine regprocedure;
begin
    for routine in
        select oid from pg_proc
        where pronamespace = 'scanner'::regnamespace and proname ~ '^watch_[0-9a-f]{16}$'
    loop
        execute format(
            'create or replace function %s returns trigger language plpgsql as %L',
            routine, 'begin return null; end'
        );
    end loop;
end $$;
