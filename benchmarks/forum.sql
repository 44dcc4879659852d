-- name: schema
-- A member's posts are scattered over the heap, as rows written over time are.
create table members (
    id bigint not null, post_count integer not null, visits integer not null default 0, name text
);
create table posts (member_id bigint not null, likes integer not null default 0, body text);
insert into members select n, {posts} from generate_series(1, {rows}) n;
insert into posts select n * 7919 % {rows} + 1 from generate_series(1, {posts}::bigint * {rows}) n;
alter table members add primary key (id);
create index on posts (member_id)

-- name: forget
truncate scanner.inbox, scanner.rechecks, scanner.journal_rows, scanner.journal_pages, scanner.causes, scanner.marks;
select scanner.set_inbox_level(feed, 0) from scanner.watches;
update scanner.watches set sweep_owed_at = null, missed = scanner.inbox_missed(feed);
update scanner.cursors set examined = 0, cursor_id = null, watermark_id = null,
    last_started_at = now(), last_finished_at = now(), vouches = true, definition = null

-- name: sweep_is_due
update scanner.cursors set last_finished_at = null

-- name: damage
update members set post_count = -1 where id = any (array(select generate_series(1000, {rows}, 1000)))

-- name: swept
select examined from scanner.cursors

-- name: waiting
select exists (select from scanner.inbox) or exists (select from scanner.rechecks)

-- name: inbox
select count(*) from scanner.inbox

-- name: level
select max(scanner.inbox_level(feed)) from scanner.watches

-- name: written
select count(*) from scanner.journal

-- name: wrong
select count(*) from members where post_count <> (select count(*) from posts where member_id = members.id)

-- name: uncounted_post
insert into posts (member_id) values ($1)

-- name: right
select id from members
where id = any ($1::bigint[]) and post_count = (select count(*) from posts where member_id = members.id)

-- name: post
begin;
insert into posts (member_id, body) values ({member}, 'A few words, as in a short reply.');
update members set post_count = post_count + 1 where id = {member};
commit;

-- name: touch
-- No owner comes twice, so nothing is gained by merging repeats. One in a hundred is left wrong.
do $$
declare owners bigint[];
begin
    for done in 0 .. {owners} - 1 by {each} loop
        owners := array(select n::bigint * 104729 % {rows} + 1 from generate_series(done, done + {each} - 1) n);
        update members set visits = visits + 1, post_count = post_count + (id % 100 = 0)::integer
        where id = any (owners);
    end loop;
end $$

-- name: damaged
select count(*) from members where post_count <> {posts}

-- name: a_post
(select ctid from posts where member_id = $1 limit 1 for update skip locked)

-- name: sound
update members set visits = visits + 1 where id = $1;
update members set visits = 0 where id = $1;
update members set name = 'Ada' where id = $1;
update members set name = null where id = $1;
update members set name = upper(name) where id = $1;
update members set name = lower(name), visits = visits + 1 where id = $1;
insert into members values ($1, 0) on conflict (id) do update set visits = members.visits + 1;
update posts set likes = likes + 1 where ctid = {a_post};
update posts set likes = greatest(likes - 1, 0) where ctid = {a_post};
update posts set likes = 0 where ctid = {a_post};
update posts set body = 'edited' where ctid = {a_post};
update posts set body = null where ctid = {a_post};
update posts set body = trim(body) where ctid = {a_post};
with old as (delete from posts where ctid = {a_post} returning *) insert into posts table old;
with new as (insert into posts (member_id) values ($1))
    update members set post_count = post_count + 1 where id = $1;
with new as (insert into posts (member_id, body) values ($1, 'one'), ($1, 'two'))
    update members set post_count = post_count + 2 where id = $1;
with counted as (update members set post_count = post_count + 1 where id = $1 returning id)
    insert into posts (member_id) table counted;
with copy as (insert into posts select * from posts where member_id = $1 limit 1 returning 1)
    update members set post_count = post_count + (select count(*) from copy) where id = $1;
with gone as (delete from posts where ctid = {a_post} returning 1)
    update members set post_count = post_count - (select count(*) from gone) where id = $1;
with gone as (delete from posts where ctid = {a_post} returning member_id)
    update members set post_count = post_count - 1 from gone where id = member_id

-- name: faulty
-- The last is wrong only for every other member.
insert into posts (member_id, body) values ($1, 'imported');
delete from posts where ctid = {a_post};
update posts set member_id = member_id % {rows} + 1 where ctid = {a_post};
update members set visits = visits + 1, post_count = post_count + 1 where id = $1;
with new as (insert into posts (member_id, likes) values ($1, 1))
    update members set post_count = post_count + id % 2 where id = $1
