-- name: any_due
-- The first test is made once for all tenants, and spares each its look-up while the table is empty.
select (select min(profile) from scanner.retries) is not null
    and (select min(next_attempt_at) from scanner.retries where profile = :profile)
        <= coalesce(:due_by::timestamptz, :now) as due

-- name: claim
select owner_id, reason, request_key, metadata::text, alone, false, metadata ->> 'source'
from scanner.retries
where profile = :profile and next_attempt_at <= :due_by
order by next_attempt_at, owner_id
limit (select :size::bigint)
for update skip locked

-- name: clear
delete from scanner.retries
where ctid = any (array(
    select (
        select ctid from scanner.retries
        where profile = :profile and owner_id = q.owner and reason = q.reason
    )
    from unnest(:owners::text[], :reasons::text[]) q (owner, reason)
))

-- name: file
-- Only the retry page counts an attempt. A newer request replaces the key and keeps the backoff.
insert into scanner.retries as r
    (profile, owner_id, reason, request_key, metadata, alone, last_error, next_attempt_at, created_at)
select :profile, owner, reason, key, metadata::jsonb, alone, error,
    :now::timestamptz + scanner.backoff(1), :now
from unnest(
    :owners::text[], :reasons::text[], :keys::text[], :metadata::text[], :alone::boolean[],
    :errors::text[]
) q (owner, reason, key, metadata, alone, error)
on conflict (profile, owner_id, reason) do update set
    request_key = excluded.request_key,
    metadata = excluded.metadata,
    alone = excluded.alone,
    last_error = case when r.alone and not :attempted then r.last_error else excluded.last_error end,
    attempts = r.attempts + :attempted::boolean::integer,
    next_attempt_at = case
        when :attempted then :now::timestamptz + scanner.backoff(r.attempts + 1)
        else r.next_attempt_at
    end

-- name: count
select count(*) from scanner.retries where profile = :profile
