-- name: schema
-- A member's posts are scattered over the heap, as rows written over time are.
create table members (
    id bigint primary key, post_count integer not null, total_cents bigint not null, fresh integer
);
create table posts (member_id bigint not null, cents integer not null);
insert into posts select n * 7919 % {rows} + 1, n % 100 from generate_series(1, 3::bigint * {rows}) n;
create index on posts (member_id);
insert into members select member_id, count(*), sum(cents) from posts group by 1 order by 1;
create table cards (id bigint primary key, made_at timestamptz not null default now());
insert into cards select id from members;
create table sales (shop_id integer not null, day date not null, cents integer not null);
insert into sales select n % ({rows} / 500), date '2030-01-01' + (n / (3 * {rows} / 500)), n % 100
from generate_series(0, 3 * {rows} - 1) n;
create index on sales (shop_id, day);
create table daily_sales (shop_id integer, day date, cents bigint not null, primary key (shop_id, day));
insert into daily_sales select shop_id, day, sum(cents) from sales group by 1, 2 order by 1, 2

-- name: forget
truncate scanner.journal_rows, scanner.journal_pages, scanner.marks, scanner.pauses

-- name: written
select count(*) from scanner.journal

-- name: damage_counts
update members set post_count = -1 where id % 1000 = 0

-- name: join_counts
select m.id from members m
left join (select member_id, count(*) as n from posts group by 1) p on p.member_id = m.id
where m.post_count <> coalesce(p.n, 0)

-- name: probe_counts
select id from members m where post_count <> (select count(*) from posts where member_id = m.id)

-- name: damage_sums
update members set total_cents = -1 where id % 1000 = 0

-- name: join_sums
select m.id from members m
left join (select member_id, sum(cents) as n from posts group by 1) p on p.member_id = m.id
where m.total_cents <> coalesce(p.n, 0)

-- name: probe_sums
select id from members m
where total_cents <> (select coalesce(sum(cents), 0) from posts where member_id = m.id)

-- name: damage_missing
delete from cards where id % 1000 = 0

-- name: join_missing
select id from members m where not exists (select from cards c where c.id = m.id)

-- name: damage_daily
update daily_sales set cents = -1 where shop_id % 2 = 0 and day = date '2030-01-01' + shop_id % 500

-- name: join_daily
select shop_id, day from daily_sales d
full join (select shop_id, day, sum(cents) as cents from sales group by 1, 2) s using (shop_id, day)
where d.cents is distinct from s.cents

-- name: empty_the_column
update members set fresh = null where fresh is not null

-- name: fill_the_column
update members set fresh = (select count(*) from posts where member_id = members.id)

-- name: sizes
-- The table as it would be with no dead rows and no index, which is the least that it can be.
select pg_total_relation_size('scanner.journal_rows') + pg_total_relation_size('scanner.journal_pages') as journal,
    (select sum(pg_column_size(members.*) + 4) from members) as "table"
