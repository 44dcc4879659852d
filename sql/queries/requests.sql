-- An array of one key or reason stands for the whole batch.

-- name: history
-- Only the requests that have any. Each look-up is an index probe.
-- `slow` is NULL for an owner who has no retry.
select * from (
    select position - 1,
        (select request_key = coalesce(q.key, (:keys::text[])[1]) from scanner.requests
         where profile = :profile and owner_id = q.owner) is true as repeated,
        case when (select true from scanner.retries where profile = :profile order by owner_id limit 1)
        then (select bool_or(alone) from scanner.retries where profile = :profile and owner_id = q.owner)
        end as slow,
        case when :source::text is not null and (select min(profile) from scanner.rechecks) is not null
        then (
            select verify_until is not null from scanner.rechecks
            where profile = :profile and source = :source and not by_row and subject = q.owner
        ) end as awaited
    from unnest(:owners::text[], :keys::text[]) with ordinality q (owner, key, position)
    where (select set_config('scanner.writer', :writer, true)) is not null
    offset 0
) known
where repeated or slow is not null or awaited

-- name: store_receipts
insert into scanner.requests
    (profile, owner_id, reason, request_key, job_id, target_version, delivered_at)
select :profile, owner, coalesce(reason, (:reasons::text[])[1]), coalesce(key, (:keys::text[])[1]),
    job, version, :now
from unnest(:owners::text[], :reasons::text[], :keys::text[], :jobs::text[], :versions::bigint[])
    q (owner, reason, key, job, version)
on conflict (profile, owner_id) do update set
    reason = excluded.reason, request_key = excluded.request_key, job_id = excluded.job_id,
    target_version = excluded.target_version, delivered_at = excluded.delivered_at
