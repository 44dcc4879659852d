-- One step on each line. Those that fail are meant to.

-- Ids, row counts and RETURNING. The first write comes before the session has any lastval.
update members set name = upper(name) where id = 4;
update posts set body = 'nobody' where false;
insert into posts (member_id, body) values (1, 'first');
insert into attachments values (lastval()) returning *;
insert into posts (member_id) values (2), (3), (null) returning id, member_id;
insert into attachments values (currval('posts_id_seq')) returning *;
update posts set member_id = 2 where member_id = 3 returning *;
insert into members (name) values ('ada'), ('eve') on conflict (name) do update set name = excluded.name || '!' returning id, name;
insert into members (name) values ('bo') on conflict do nothing;
with gone as (delete from posts where member_id is null returning id) insert into badges (member_id) select 1 from gone returning *;
merge into badges using (values (1), (2)) v (id) on member_id = v.id when matched then delete when not matched then insert (member_id) values (v.id);
\copy badges (member_id) from program 'seq 1 3'
prepare add_post as insert into posts (member_id) values ($1) returning id;
execute add_post(3);
delete from members where id = 3 returning name;
insert into members (id, name) values (3, 'cy');
do $$ declare n integer; begin update badges set member_id = 1; get diagnostics n = row_count; raise notice '% %', n, found; end $$;
do $$ begin insert into badges (member_id) values (1); commit; insert into badges (member_id) values (2); rollback; end $$;

-- More owners than a trigger notes.
insert into badges (member_id) select generate_series(1, 11000);
delete from badges where member_id > 4;

-- Errors, savepoints and deferred constraints.
insert into posts (member_id, body) values (1, 'spam');
insert into posts (member_id) values (999);
insert into members (name) values ('bo');
begin;
update posts set body = 'nobody' where false;
insert into posts (member_id) values (1);
savepoint attempt;
delete from posts;
select 1 / 0;
rollback to attempt;
set constraints all deferred;
insert into attachments values (-1);
update members set name = name;
commit;
begin read only;
delete from posts;
rollback;

-- Each isolation level.
begin isolation level read committed;
insert into posts (member_id) values (1) returning id;
commit;
begin isolation level repeatable read;
insert into posts (member_id) values (2) returning id;
commit;
begin isolation level serializable;
insert into posts (member_id) values (4) returning id;
commit;

-- A session with settings of its own.
begin;
set local search_path = '';
set local timezone = 'Asia/Kathmandu';
set local datestyle = 'German';
set local standard_conforming_strings = off;
set local lock_timeout = '1min';
insert into public.events values (1, '01.02.2024') returning *;
commit;

-- Partitions: through the parent, by name, and from one to another.
insert into events values (1, '2024-05-01'), (2, '2025-05-01') returning tableoid::regclass, *;
insert into events_2025 values (4, '2025-06-01');
update events set day = day + 365 where day < '2025-01-01' returning tableoid::regclass, *;
insert into events values (1, '1999-01-01');
truncate events_2024;
