-- A batch of requests arrives as parallel arrays, and answers name them by position. Owners are
-- matched here and not in Python, since equal keys need not have equal text (citext, numeric).
-- An array of one value stands for the whole batch.

-- name: request
-- {present} is true, except for a lock: an owner who is not in the owners table has nothing to lock.
-- In a tenant, each request's metadata gains the `schema`.
scanner_request as (
    select cast(scanner_owner as {owner_type}) as owner, request_key, reason, metadata,
        position - 1 as position, {present} as present
    from unnest(:owners::text[], :keys::text[], :reasons::text[], :metadata::text[])
        with ordinality q (scanner_owner, request_key, reason, metadata, position)
),
request as (
    select owner, coalesce(request_key, (:keys::text[])[1]) as request_key,
        coalesce(reason, (:reasons::text[])[1]) as reason,
        coalesce(metadata::jsonb, (:metadata::text[])[1]::jsonb) || (
            select jsonb_strip_nulls(jsonb_build_object('schema', nullif(current_setting('scanner.schema', true), '')))
        ) as metadata
    from scanner_request where present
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

-- name: locked
{hook}
select array(select position from scanner_request where not present) as absent, array(
    select q.position from scanner_result r
    left join scanner_request q on q.owner = cast(r.owner as {owner_type})
    where (select bool_or(present) from scanner_request) is not false
) as held

-- name: no_lock
select owner from request

-- name: zone_request
scanner_request as (
    select cast(owner as {owner_type}) as owner, position - 1 as position
    from unnest(:owners::text[]) with ordinality q (owner, position)
),
request as (select owner from scanner_request)

-- name: zones
{hook}
select distinct q.position, r.timezone::text from scanner_result r
join scanner_request q on q.owner = cast(r.owner as {owner_type})
where r.timezone is not null

-- name: present
:present::boolean
    or exists (select from {table} where {row} = cast(scanner_owner as {owner_type}) offset 0)
