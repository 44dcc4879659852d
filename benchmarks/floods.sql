-- name: schema
create table members (id integer primary key);
create table jobs (member_id integer not null);
insert into members select generate_series(1, {owners});
analyze

-- name: start_afresh
truncate jobs, scanner.requests, scanner.marks;
update scanner.cursors set last_finished_at = now(), vouches = true, definition = null

-- name: broken
update scanner.cursors set last_finished_at = null

-- name: retries
insert into scanner.retries (profile, owner_id, reason, request_key)
select 'flood', id, 'drift', 'old' from members where id <= {owners} / 10

-- name: inbox
select count(scanner.catalog_changed('flood', (id % 100 + 1)::text)) from members

-- name: finished
select not exists (select from scanner.cursors where last_finished_at is null)
    and not exists (select from scanner.retries)
    and not exists (select from scanner.catalog_inbox)
    and not exists (select from scanner.catalog)

-- name: repaired
select count(*), count(distinct member_id) from jobs
