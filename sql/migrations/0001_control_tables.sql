-- Owners and keys are stored as text, so one set of tables serves profiles of any key type.

create table scanner.profiles (
    profile text primary key,
    registered_at timestamptz not null default now()
);

-- A row is a switch that is on. It has a table of its own so that pausing never waits for a page.
create table scanner.pauses (
    profile text not null,
    source text not null default '',  -- empty for the whole profile
    reason text,
    paused_at timestamptz not null default now(),
    primary key (profile, source)
);

create table scanner.cursors (
    profile text not null references scanner.profiles on delete cascade,
    source text not null,
    calls bigint not null default 0,
    -- Turns that the source missed or failed. They count when choosing whose turn it is.
    turns_passed bigint not null default 0,
    examined bigint not null default 0,
    walk text,  -- the table and key that the two keys below belong to
    cursor_id text,
    watermark_id text,  -- null between sweeps
    sweep bigint not null default 0,
    sweep_started_at timestamptz,
    sweep_examined bigint not null default 0,
    sweep_expected bigint not null default 0,
    last_started_at timestamptz,  -- of the last sweep that finished
    last_finished_at timestamptz,
    failures integer not null default 0,
    next_attempt_at timestamptz,
    last_error text,
    primary key (profile, source)
);

create table scanner.requests (
    profile text not null,
    owner_id text not null,
    reason text not null,
    request_key text not null,
    job_id text,
    target_version bigint,
    delivered_at timestamptz not null default now(),
    primary key (profile, owner_id)
);

create table scanner.retries (
    profile text not null,
    owner_id text not null,
    reason text not null,
    request_key text not null,
    metadata jsonb not null default '{}',
    attempts integer not null default 1,
    alone boolean not null default false,  -- may be slow, so is never batched with others
    last_error text,
    next_attempt_at timestamptz not null default now(),
    created_at timestamptz not null default now(),
    primary key (profile, owner_id, reason)
);

-- A retry page reads only the rows that it takes.
create index retries_due on scanner.retries (profile, next_attempt_at, owner_id);

-- The application only ever appends here. It has no constraint that a caller could break.
create table scanner.catalog_inbox (
    id bigint generated always as identity,
    profile text not null,
    scope_id text,
    token uuid not null default gen_random_uuid(),
    changed_at timestamptz not null default clock_timestamp(),
    primary key (profile, id)
);

create table scanner.catalog (
    id bigint generated always as identity primary key,
    profile text not null,
    scope_id text,  -- null for everyone
    latest_token uuid not null,
    scan_token uuid,
    cursor_id text,
    watermark_id text,
    changed_at timestamptz not null default now(),
    had_turn boolean,  -- on the global scope: whether it had the last page
    attempts integer not null default 0,
    next_attempt_at timestamptz,
    last_error text
);

-- One row per scope, the global one included.
create unique index catalog_scope on scanner.catalog (profile, scope_id) where scope_id is not null;
create unique index catalog_global on scanner.catalog (profile) where scope_id is null;
-- A catalog page finds the oldest scopes without sorting the backlog.
create index catalog_oldest on scanner.catalog (profile, changed_at) where scope_id is not null;

-- Doubles from 1 second to at most 15 minutes. The jitter spreads owners that failed together.
create function scanner.backoff(attempts integer) returns interval
language sql volatile
return make_interval(
    secs => least(2 ^ least(greatest(attempts - 1, 0), 10), 600) * (1 + random() / 2)
);

create function scanner.catalog_changed(profile text, owner text default null) returns void
language sql volatile security definer set search_path = ''
as $$
    insert into scanner.catalog_inbox (profile, scope_id)
    values (left(coalesce($1, ''), 200), $2)
$$;
