-- A page of owners as one set. It travels as the text of an array, which Python never takes apart.

-- name: next_owners
-- It also marks the rest of the transaction as the repair's, as `history` in requests.sql does.
select owners, owners::text as packed, cardinality(keys) > :size::integer as more,
    case when (select true from scanner.retries where profile = :profile order by owner_id limit 1)
    then exists (
        select from unnest(owners) scanner_owner, lateral (
            select from scanner.retries where profile = :profile and owner_id = scanner_owner offset 0
        ) retry
    ) else false end as any_retried,
    set_config('scanner.writer', :writer, true)
from (select array({keys}) as keys offset 0) scanner_keys, lateral (select keys[1 : :size] as owners) scanner_page

-- name: request
-- It has the columns of `request` in hooks.sql.
scanner_request as (
    select cast(scanner_owner as {owner_type}) as owner, scanner_owner
    from unnest(:packed::text::text[]) scanner_owner
),
request as (
    select owner, :key::text as request_key, :reason::text as reason, (
        select jsonb_strip_nulls(jsonb_build_object('schema', nullif(current_setting('scanner.schema', true), '')))
    ) as metadata
    from scanner_request
)

-- name: locked
-- The hook's result is on the left of an outer join, so that every row of it is computed.
{hook}
select count(distinct q.scanner_owner collate "C") from scanner_result r
left join scanner_request q on q.owner = cast(r.owner as {owner_type})

-- name: with_receipts
-- Counts the owners that had no receipt for this key yet. Counting the hook's rows computes them all.
-- A column that the hook does not return is found in `scanner_absent`, which makes each optional.
{hook},
scanner_receipts as (
    insert into scanner.requests as stored
        (profile, owner_id, reason, request_key, job_id, target_version, delivered_at)
    select :profile, q.scanner_owner, :reason, :key, r.job_id, r.target_version, :now
    from scanner_request q left join (
        select distinct on (r.owner) r.*
        from (select null::text as owner, null::text as job_id, null::text as target_version) scanner_absent,
        lateral (
            select cast(owner::text as {owner_type}) as owner, to_jsonb(job_id) #>> '{}' as job_id,
                target_version::text::bigint, row_number() over () as position
            from {result}
        ) r
        order by r.owner, r.position desc
    ) r on r.owner = q.owner
    on conflict (profile, owner_id) do update set
        reason = excluded.reason, request_key = excluded.request_key, job_id = excluded.job_id,
        target_version = excluded.target_version, delivered_at = excluded.delivered_at
    where stored.request_key <> excluded.request_key
    returning 1
)
select (select count(*) from scanner_receipts), (select count(*) from {result})

-- name: no_result
(select where false) scanner_nothing

-- name: locks_held
select count(*) from pg_locks where pid = pg_backend_pid()
