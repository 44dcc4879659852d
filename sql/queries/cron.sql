-- name: installed
select exists (select from pg_extension where extname = 'pg_cron')

-- name: own_rows
-- pg_cron shows a role only its own jobs, through row security.
set local row_security = on

-- name: jobs
select jobid as job_id, jobname::text as job_name, schedule, active from cron.job
where jobname::text = any (:names::text[]) order by jobid

-- name: record
-- A repeat keeps the first record. A job that someone has switched on again may have new work.
insert into scanner.takeovers as t values (:profile, :job_id, :job_name, :schedule, :active)
on conflict (profile, job_id) do update set carried = t.carried and not excluded.active

-- name: alter
-- Switches a job on or off. A NULL schedule is left as it is. Gives no row if the job is gone.
select cron.alter_job(jobid, schedule := :schedule::text, active := :active::boolean)
from cron.job where jobid = :job_id

-- name: in_flight
-- The backends are the truth: the log of runs can be off, and ends a run whose job is switched
-- off while its statement goes on.
select exists (
    select from scanner.takeovers t join cron.job j on j.jobid = t.job_id, pg_stat_activity a
    where t.profile = :profile and (a.application_name = 'pg_cron' or a.backend_type = 'pg_cron')
        and a.datname = j.database and a.usename = j.username
        and (starts_with(j.command, a.query) or a.query = '<insufficient privilege>')
)

-- name: note_carried
-- Marks the takeover's work as carried over. Gives no row if it already was.
update scanner.takeovers set carried = true where profile = :profile and not carried returning 1

-- name: undelivered
-- The scanner's waiting work, which the old jobs would not know of after a handback.
select (select count(*) from scanner.retries where profile = :profile) as retries,
    (select count(*) from scanner.catalog where profile = :profile)
        + (select count(*) from scanner.catalog_inbox where profile = :profile) as scopes

-- name: forget
-- Deletes the record of a takeover, and returns each job as it was before.
delete from scanner.takeovers where profile = :profile returning job_id, job_name, schedule, active

-- name: carry_cursors
-- A sweep number that the scanner has used is not used again, since request keys hold it.
{hook},
carried as (
    update scanner.cursors c set
        calls = greatest(c.calls, old.calls), examined = greatest(c.examined, old.examined),
        sweep = greatest(c.sweep + (c.watermark_id is not null)::integer, old.sweep),
        walk = w.walk, watermark_id = old.watermark_id::text,
        cursor_id = case when old.watermark_id is not null then old.cursor_id::text end,
        last_finished_at = greatest(c.last_finished_at, old.last_finished_at),
        sweep_started_at = old.last_finished_at, sweep_examined = 0, sweep_findings = 0,
        suspect_rows = null, skips_in_a_row = 0
    from scanner_result old
    join unnest(:sources::text[], :walks::text[]) w (source, walk) on w.source = old.source::text
    where c.profile = :profile and c.source = w.source
    returning 1
)
select count(*) from carried

-- name: carry_retries
-- Copies the old system's retries. The reason for each is read from the start of its request key.
{hook},
carried as (
    insert into scanner.retries as r
        (profile, owner_id, reason, request_key, metadata, last_error, next_attempt_at)
    select distinct on (2, 3) :profile, owner::text, reason, coalesce(key, 'manual:' || gen_random_uuid()),
        case reason when 'rollover' then jsonb_build_object('maintenance_anchor_date', substr(key, 10))
        else '{}' end,
        left(last_error::text, 1000), least(next_attempt_at, now() + interval '15 minutes')
    from scanner_result, cast(request_key as text) key,
        coalesce(substring(key from '^(drift|catalog|rollover):'), 'manual') reason
    order by 2, 3, 4 desc
    on conflict (profile, owner_id, reason) do update set
        next_attempt_at = least(r.next_attempt_at, excluded.next_attempt_at)
    returning 1
)
select count(*) from carried

-- name: carry_requests
-- Copies the old system's receipts, so that a request that it delivered is not repeated.
{hook},
carried as (
    insert into scanner.requests (profile, owner_id, reason, request_key, job_id, target_version)
    select :profile, owner::text,
        coalesce(substring(request_key::text from '^(drift|catalog|rollover):'), 'manual'),
        request_key::text, job_id::text, target_version
    from scanner_result where request_key is not null
    on conflict do nothing
    returning 1
)
select count(*) from carried

-- name: carry_catalog
-- A pass goes on from its cursor. A scope that the scanner has too is reported again instead.
{hook},
carried as (
    insert into scanner.catalog
        (profile, scope_id, latest_token, scan_token, cursor_id, watermark_id, changed_at)
    select :profile, scope_id::text, latest_token, scan_token, cursor_id::text, :watermark,
        coalesce(changed_at, now())
    from scanner_result
    on conflict do nothing
    returning scope_id
), reported as (
    insert into scanner.catalog_inbox (profile, scope_id)
    select :profile, scope_id from (
        select scope_id::text from scanner_result except select scope_id from carried
    ) known
)
select count(*) from scanner_result
