-- One step on each line, as the tables' owner. Those that fail are meant to.

-- Partitions come and go.
create table events_2026 partition of events for values from ('2026-01-01') to ('2027-01-01');
insert into events values (1, '2026-02-01'), (2, '2024-02-01'), (4, '2025-02-01');
alter table events detach partition events_2024;
insert into events_2024 values (2, '2024-03-01') returning *;
alter table events attach partition events_2024 for values from ('2024-01-01') to ('2025-01-01');
update events set member_id = 4;
alter table events detach partition events_2025 concurrently;
drop table events_2025;

-- A watched column changes its type and its name, and goes.
alter table events alter member_id type bigint;
insert into events values (1, '2024-04-01') returning *;
alter table events rename member_id to author_id;
update events set author_id = 2;
alter table events drop author_id;
insert into events values ('2024-05-01') returning *;

-- A write and a schema change in one transaction.
begin;
insert into badges (member_id) values (1), (2);
alter table badges add note text default 'new';
create index on badges (member_id);
commit;
truncate badges restart identity;
insert into badges (member_id) values (4) returning *;
vacuum full badges;
cluster badges using badges_pkey;
reindex table concurrently badges;
alter table badges set unlogged;
update badges set member_id = 1;

-- A table swap.
begin;
create table badges_new (like badges including all);
insert into badges_new select * from badges;
alter table badges rename to badges_old;
alter table badges_new rename to badges;
alter sequence badges_id_seq owned by badges.id;
commit;
insert into badges (member_id) values (2) returning *;
delete from badges_old returning *;
drop table badges_old;

-- Watched tables are dropped.
insert into posts (member_id) values (1) returning id;
drop table posts;
drop table events;
drop table members cascade;
insert into posts (member_id) values (1) returning id;
drop table posts cascade;
