-- name: chosen
-- All that has failed and waits for another attempt. A NULL filter or limit lets everything through.
select * from (
    select 'retry' as kind, ctid as row_id, metadata ->> 'source' as source, owner_id as owner, reason,
        attempts, last_error, next_attempt_at, created_at, substring(:profile::text from '@(.*)') as schema
    from scanner.retries where profile = :profile
    union all
    select 'recheck', ctid, source, subject, 'recheck', attempts, last_error, due_at, created_at,
        substring(:profile from '@(.*)')
    from scanner.rechecks where profile = :profile and state <> 'verifying' and attempts > 0
        and source = any (:loaded::text[])
    union all
    select 'job', ctid, payload -> 'metadata' ->> 'source', owner_id, payload ->> 'reason',
        attempts, last_error, next_attempt_at, created_at, payload -> 'metadata' ->> 'schema'
    from scanner.outbox where profile = :profile and attempts > 0
        and (:schemas::text[] is null or payload -> 'metadata' ->> 'schema' = any (:schemas))
) failing
where (:sources::text[] is null or source = any (:sources)) and (:owners::text[] is null or owner = any (:owners))
order by created_at, kind, owner, reason limit :limit::bigint

-- name: list
select (jsonb_build_object(
    'profile', split_part(:profile::text, '@', 1), 'kind', kind, 'source', source, 'owner', owner, 'reason', reason,
    'attempts', attempts, 'last_error', last_error, 'next_attempt_at', next_attempt_at, 'created_at', created_at
) || jsonb_strip_nulls(jsonb_build_object('schema', schema)))::text
from ({chosen}) chosen

-- name: count
select kind, count(*) from ({chosen}) chosen group by kind

-- name: before_all
-- A time at which nothing else is due, so that a lane which is held to it takes only the chosen.
select greatest('epoch', least(
    now(),
    (select min(next_attempt_at) from scanner.retries where profile = :profile),
    (select min(due_at) from scanner.rechecks where profile = :profile)
) - interval '1 millisecond')

-- name: make_due
-- The relay hurries its own jobs.
with chosen as materialized ({chosen}), retries as (
    update scanner.retries set next_attempt_at = :moment
    where ctid = any (array(select row_id from chosen where kind = 'retry'))
), rechecks as (
    update scanner.rechecks set due_at = :moment
    where ctid = any (array(select row_id from chosen where kind = 'recheck'))
)
select kind, count(*) from chosen group by kind

-- name: doubted
-- The sources that the chosen work was for. A request that names none may have been for any.
select distinct c.profile, c.source, '', 'work has been dropped'
from (select distinct concat_ws('@', split_part(:profile, '@', 1), schema), source from chosen) work (profile, source)
join scanner.cursors c on c.profile = work.profile and c.source = coalesce(work.source, c.source)

-- name: drop
-- A relay changes jobs without the delivery lock, so those are found again by their ids.
with chosen as materialized ({chosen}), retries as (
    delete from scanner.retries where ctid = any (array(select row_id from chosen where kind = 'retry'))
    returning 'retry' as kind
), rechecks as (
    delete from scanner.rechecks where ctid = any (array(select row_id from chosen where kind = 'recheck'))
    returning 'recheck' as kind
), jobs as (
    delete from scanner.outbox where id = any (array(
        select id from scanner.outbox where ctid = any (array(select row_id from chosen where kind = 'job'))
    ))
    returning 'job' as kind
), doubts as ({doubts})
select kind, count(*) from (table retries union all table rechecks union all table jobs) dropped group by kind
