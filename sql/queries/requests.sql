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
where (select set_config('scanner.writer', :writer, true)) is not null
order by q.position

-- name: store_receipts
insert into scanner.requests
    (profile, owner_id, reason, request_key, job_id, target_version, delivered_at)
select :profile, q.*, :now
from unnest(:owners::text[], :reasons::text[], :keys::text[], :jobs::text[], :versions::bigint[]) q
on conflict (profile, owner_id) do update set
    reason = excluded.reason, request_key = excluded.request_key, job_id = excluded.job_id,
    target_version = excluded.target_version, delivered_at = excluded.delivered_at
