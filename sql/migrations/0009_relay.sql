-- What the scanner's own relay keeps about a job. A relay of the application's ignores all of it.
alter table scanner.outbox
    add attempts integer not null default 0,  -- that failed
    add last_error text,
    add next_attempt_at timestamptz not null default now(),
    -- While a relay has the job, or until the time that the endpoint asked for. Nothing hurries it.
    add held_until timestamptz,
    add lease uuid,  -- of the relay that has it
    -- It may have arrived and run, so it covers no later finding.
    add in_doubt boolean not null default false;

-- A relay finds the jobs whose time has come without reading those that wait.
create index outbox_due on scanner.outbox (profile, next_attempt_at, id);
-- Failing jobs are counted and listed without reading the others.
create index outbox_failing on scanner.outbox (profile, id) where attempts > 0;

-- It has no primary key, so a publication of all tables would forbid its updates and deletes.
alter table scanner.skipped replica identity full;
