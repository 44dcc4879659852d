-- A batch of requests arrives as parallel arrays, and answers name them by position. Owners are
-- matched here and not in Python, since equal keys need not have equal text (citext, numeric).

-- name: turn
hashtext('scanner.delivery'), hashtext(:profile)

-- name: take_turn
select pg_try_advisory_xact_lock({turn})

-- name: wait_for_turn
select pg_advisory_xact_lock({turn})

-- name: history
-- Each look-up is an index probe. `slow` is NULL for an owner who has no retry.
select
    coalesce(
        (select request_key = q.key from scanner.requests
         where profile = :profile and owner_id = q.owner),
        false
    ) as repeated,
    (select bool_or(alone) from scanner.retries where profile = :profile and owner_id = q.owner)
        as slow
from unnest(:owners::text[], :keys::text[]) with ordinality q (owner, key, position)
order by q.position

-- name: request
scanner_request as (
    select cast(owner as {owner_type}) as owner, request_key, reason, metadata::jsonb, position - 1 as position
    from unnest(:owners::text[], :keys::text[], :reasons::text[], :metadata::text[])
        with ordinality q (owner, request_key, reason, metadata, position)
),
request as (select owner, request_key, reason, metadata from scanner_request)

-- name: existing
select scanner_position - 1 as position
from unnest(:owners::text[]) with ordinality scanner_wanted (scanner_owner, scanner_position)
where exists (
    select from {table} where {row} = cast(scanner_owner as {owner_type}) and {where} offset 0
)

-- name: matched
-- The hook's result is on the left of an outer join, so that every row of it is computed.
{hook}
select q.position from scanner_result r
left join scanner_request q on q.owner = cast(r.owner as {owner_type})

-- name: receipts
-- Going through JSON makes each of the three columns optional.
{hook}
select q.position, r.job_id, r.target_version
from scanner_result scanner_row
cross join jsonb_to_record(to_jsonb(scanner_row))
    r (owner {owner_type}, job_id text, target_version bigint)
left join scanner_request q on q.owner = r.owner

-- name: store_receipts
insert into scanner.requests
    (profile, owner_id, reason, request_key, job_id, target_version, delivered_at)
select :profile, q.*, :now
from unnest(:owners::text[], :reasons::text[], :keys::text[], :jobs::text[], :versions::bigint[]) q
on conflict (profile, owner_id) do update set
    reason = excluded.reason, request_key = excluded.request_key, job_id = excluded.job_id,
    target_version = excluded.target_version, delivered_at = excluded.delivered_at
