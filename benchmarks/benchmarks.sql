-- name: seed
-- Ten parts a user, three a session, and one session in twenty a draft. One part in a thousand has
-- lost its rollup. Keys are hashes, so key order and heap order are unrelated, as in production.
-- No check reads the sets, so there are none. Indexes are built after the load.
set session_replication_role = replica;
set enable_indexscan = off;
set enable_bitmapscan = off;
update pg_index set indisready = false
where indrelid in (select oid from pg_class where relnamespace in ('public'::regnamespace, 'auth'::regnamespace));
insert into auth.users select md5('u' || n)::uuid from generate_series(0, {parts} / 10 - 1) n;
insert into user_stats_state (user_id) select id from auth.users;
insert into pr_snapshot_rollover (user_id, next_refresh_at) select id, '2999-01-01Z' from auth.users;
insert into session (id, user_id, status, performed_on)
select md5('s' || n)::uuid, md5('u' || n * 3 / 10)::uuid,
    case n % 20 when 19 then 'draft' else 'completed' end, date '2025-01-01' + n % 4
from generate_series(0, ({parts} - 1) / 3) n;
insert into session_exercise_part
select md5('p' || n)::uuid, md5('s' || n / 3)::uuid, md5('e' || n % 12)::uuid
from generate_series(0, {parts} - 1) n;
insert into user_exercise_session_rollups
select md5('p' || n)::uuid, md5('u' || n / 3 * 3 / 10)::uuid, md5('e' || n % 12)::uuid,
    date '2025-01-01' + n / 3 % 4, 4, 1000, 50, '2025-02-01Z'
from generate_series(0, {parts} - 1) n where n / 3 % 20 <> 19 and n % 1000 <> 0;
insert into user_daily_training_stats
select user_id, performed_on, 12, 3000, '2025-02-01Z' from session
where status = 'completed';
insert into pr_snapshot_headers
select id, 0, date '2025-02-01' + shift, 5 from auth.users, generate_series(0, 2) shift;
insert into pr_snapshot_summaries
select user_id, generation, anchor_date, md5('e' || n)::uuid, 50, 1000
from pr_snapshot_headers, generate_series(1, 5) n;
reset all;

-- The cron job's way: a row at a time, 500 to a transaction. It walks a sixteenth of the keys.
create table loop_cursor (cursor_id uuid);
insert into loop_cursor values (null);
create procedure row_by_row() language plpgsql as $$
declare
    part record;
    parent record;
    reached uuid := '00000000-0000-0000-0000-000000000000';
begin
    loop
        for part in select id, session_id from session_exercise_part
            where id > reached and id < '10000000-0000-0000-0000-000000000000' order by id limit 500
        loop
            reached := part.id;
            select user_id, status into parent from session where id = part.session_id;
            if parent.status = 'completed' and not exists (
                select from user_exercise_session_rollups where session_exercise_id = part.id
            ) then
                perform enqueue_stats_job(parent.user_id, 'full', 'drift');
            end if;
        end loop;
        exit when not found;
        update loop_cursor set cursor_id = reached;
        commit;
    end loop;
end $$;

-- For a check that has no index to probe.
create table unindexed as select id from session_exercise_part limit 20000

-- name: loop_rows
select count(*) from session_exercise_part where id < '10000000-0000-0000-0000-000000000000'

-- name: forget
truncate stats_jobs, scanner.requests, scanner.retries, scanner.pauses, scanner.journal_rows, scanner.journal_pages,
    scanner.rechecks, scanner.marks;
update scanner.cursors set watermark_id = null, cursor_id = null, last_finished_at = null

-- name: plain_join
select distinct s.user_id from session_exercise_part p join session s on s.id = p.session_id
where s.status = 'completed'
    and not exists (select from user_exercise_session_rollups r where r.session_exercise_id = p.id)

-- name: probing_check
select s.user_id as owner from page p join session s on s.id = p.session_id
where s.status = 'completed'
    and not exists (select from user_exercise_session_rollups r where r.session_exercise_id = p.id)

-- name: unpaged_page
page as (select * from session_exercise_part),
scanner_bounds as (
    select '00000000-0000-0000-0000-000000000000'::uuid as first,
        'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid as last, null::bigint as row_count
)

-- name: unpaged
{hook}
select distinct owner from scanner_result where owner is not null

-- name: hashing_check
select s.user_id as owner
from page p join unindexed u on u.id = p.id join session s on s.id = p.session_id
where s.revision < 0

-- name: insert_jobs
insert into stats_jobs (user_id, scope, target_version, reason, request_key, metadata)
select id, 'full', 1, 'rollover', 'rollover:2025-02-02', '{"maintenance_anchor_date": "2025-02-02"}'
from auth.users

-- name: set_based_repair
insert into stats_jobs (user_id, scope, target_version, reason, request_key, metadata)
select owner, 'full', 1, reason, request_key, metadata from request
returning user_id as owner, id as job_id, target_version

-- name: enqueue_alone
select count(enqueue_stats_job(id, 'full', 'rollover', 'rollover:2025-02-02')) from auth.users

-- name: midnight
update pr_snapshot_rollover set next_refresh_at = '2025-02-02Z'

-- name: catalog_change
insert into exercise_catalog_changes (exercise_id) values (md5('e0')::uuid)

-- name: rest_sources
update scanner.cursors set last_finished_at = now(), vouches = true, definition = null

-- name: last_job
select coalesce(max(id) - min(id) + 1, 0) from stats_jobs

-- name: unswept
select count(*) from scanner.cursors where last_finished_at is null

-- name: backends
select application_name, pid from pg_stat_activity where backend_type = 'client backend'

-- name: databases
select datname from pg_database where not datistemplate and datname <> 'postgres'

-- name: next_transaction
select pg_snapshot_xmax(pg_current_snapshot())::text::bigint

-- name: pause
insert into scanner.pauses (profile) values ($1) on conflict do nothing

-- name: resume
delete from scanner.pauses

-- name: owners_with_jobs
select count(distinct user_id) from stats_jobs

-- name: swept_rows
select sweep_examined from scanner.cursors where source = $1

-- name: read_stats
-- These two are pgbench scripts. {n} is a user's number.
select * from user_daily_training_stats where user_id = md5('u' || {n})::uuid order by day desc;
select * from user_exercise_session_rollups where user_id = md5('u' || {n})::uuid;

-- name: save_session
select save_session(md5('u' || {n})::uuid, current_date, md5('e0')::uuid, 5, 100);

-- name: fill_outbox
insert into scanner.outbox (profile, owner_id, payload)
select 'relay', n::text, $2::jsonb from generate_series(1, $1::integer) n

-- name: plain_owners
create schema auth;
create table auth.users (id bigint primary key);
insert into auth.users select generate_series(1, {owners})

-- name: plain_jobs
create table plain_jobs (id bigserial primary key, user_id bigint not null);
create index on plain_jobs (user_id)

-- name: insert_plain_jobs
insert into plain_jobs (user_id) select id from auth.users

-- name: plain_repair
insert into plain_jobs (user_id) select owner from request returning user_id as owner, id as job_id

-- name: plain_jobs_and_owners
select array[count(*), count(distinct user_id)] from plain_jobs

-- name: change_is_pending
select exists (select from scanner.catalog) or exists (select from scanner.catalog_inbox)
