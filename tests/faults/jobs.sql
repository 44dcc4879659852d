create table tiles (id integer primary key, marks integer not null default 1);
create table marks (tile integer not null);
create index on marks (tile);
insert into tiles select generate_series(1, 4000);
insert into marks select id from tiles;
create table planted (id bigint generated always as identity, tile integer);
analyze;

-- Each page that a sweep commits. A sweep's first has no `after`, and its last no `until`.
create table pages (sweep bigint, after integer, until integer, examined bigint);
create function note_page() returns trigger language plpgsql as $$
declare
    first boolean := old.watermark_id is null or new.sweep_started_at <> old.sweep_started_at;
begin
    insert into public.pages values (
        new.sweep - (new.watermark_id is null)::integer,
        case when not first then old.cursor_id::integer end, new.cursor_id::integer,
        new.sweep_examined - case when first then 0 else old.sweep_examined end
    );
    return null;
end $$;

create view problems (problem, detail) as
select 'a page counted other rows than its window has', p::text from pages p
where examined <> coalesce(until, 4000) - coalesce(after, 0)
union all
select 'a row was examined twice, or not at all', p::text from (
    select *, lag(until) over (partition by sweep order by after nulls first) as reached from pages
) p where after is distinct from reached
union all
select 'a write that did not take planted drift away', j::text from scanner.journal j
where ((before ->> 'marks')::integer - (after ->> 'marks')::integer) % 1000 <> 0;
