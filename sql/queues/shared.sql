-- Each other file here holds one queue's `pending` and `sql` hooks, with the profile's options
-- as {slots}. No job gets a de-duplication key: each queue's own would lose a request, reset a
-- job's attempts or break its retry.

-- name: payload
jsonb_build_object(
    'owner', r.owner::text, 'request_key', r.request_key, 'reason', r.reason, 'metadata', r.metadata
)

-- name: receipt
-- No queue indexes its payloads, so an owner's job is found by the id in its last receipt.
-- That receipt may date from another repair, so callers also compare the job's task and owner.
scanner.requests
    where profile = concat_ws('@', {profile}, nullif(current_setting('scanner.schema', true), ''))
        and owner_id = r.owner::text

-- name: last_job
(select case when job_id ~ '^[0-9]{1,18}$' then job_id::bigint end from {receipt})

-- name: last_uuid
(select case when job_id ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then job_id::uuid end from {receipt})

-- name: soon
-- A job that is due later than this would leave the data wrong for too long to count as cover.
-- With much less, a job that keeps failing would gain a twin at every sweep.
interval '1 hour'
