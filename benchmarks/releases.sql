-- name: copy
create database {name} template {template}

-- name: drop
drop database {name} with (force)

-- name: jobs
create table jobs (id bigserial primary key, member_id bigint not null);
create index on jobs (member_id)

-- name: check
select id as owner from page p where post_count <> (select count(*) from posts where member_id = p.id)

-- name: lock
select m.id as owner from members m join request r on r.owner = m.id for no key update of m skip locked

-- name: recount
update members m set post_count = (select count(*) from posts where member_id = m.id)
from request r where r.owner = m.id

-- name: enqueue
insert into jobs (member_id) select owner from request returning member_id as owner, id as job_id

-- name: new_column
alter table members add fresh integer

-- name: break_every_count
update members set post_count = -1

-- name: unfilled
select count(*) from members where fresh is distinct from post_count

-- name: wrong
select count(*) from members where post_count <> {posts}

-- name: without_one_job
select count(*) from members where (select count(*) from jobs where member_id = members.id) <> 1

-- name: unswept
select {rows} - max(examined) from scanner.cursors
