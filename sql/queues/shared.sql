-- Each other file here holds one queue's `pending` and `sql` hooks, with the profile's options
-- as {slots}. No job gets a de-duplication key: each queue's own would lose a request, reset a
-- job's attempts or break its retry.

-- name: payload
jsonb_build_object(
    'owner', r.owner::text, 'request_key', r.request_key, 'reason', r.reason, 'metadata', r.metadata
)

-- name: last_job
-- No queue indexes its payloads, so an owner's job is found by the id in its last receipt.
-- That receipt may date from another repair, so callers also compare the job's task and owner.
(
    select case when job_id ~ '^[0-9]{1,18}$' then job_id::bigint end from scanner.requests
    where profile = concat_ws('@', {profile}, nullif(current_setting('scanner.schema', true), ''))
        and owner_id = r.owner::text
)
