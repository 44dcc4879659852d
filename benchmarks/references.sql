-- name: schema
-- Ten children for each parent, scattered over the table. One in a thousand is an orphan.
create table posts (id bigint primary key, title text not null);
insert into posts select n, 'post ' || n from generate_series(1, {rows} / 10) n;
create table comments (id bigint primary key, post_id bigint, body text not null);
insert into comments
select n, case when n % 1000 = 0 then {rows} + n else n * 7919 % ({rows} / 10) + 1 end, 'comment ' || n
from generate_series(1, {rows}::bigint) n;
create index on comments (post_id)

-- name: restore
truncate scanner.journal_rows, scanner.journal_pages, scanner.marks, scanner.pauses;
insert into comments select n, {rows} + n, 'comment ' || n from generate_series(1000, {rows}, 1000) n
on conflict do nothing

-- name: written
select count(*) from scanner.journal

-- name: anti_join
select id from comments c
where post_id is not null and not exists (select from posts p where p.id = c.post_id)
