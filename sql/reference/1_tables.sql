-- The reference application: a weight-training log whose statistics are computed by a worker.
-- It serves the demo, the tests and the benchmarks. `scanner install` never creates it.

create schema if not exists auth;
create table auth.users (id uuid primary key);

-- The catalog. An exercise with no user is shared by everyone.
create table exercise (
    id uuid primary key,
    user_id uuid references auth.users on delete cascade,
    name text not null,
    load_factor numeric not null default 1
);
create table exercise_catalog_changes (
    seq bigint generated always as identity primary key,
    exercise_id uuid not null,
    user_id uuid
);

-- What users write.
create table session (
    id uuid primary key,
    user_id uuid not null references auth.users on delete cascade,
    status text not null check (status in ('draft', 'completed')),
    performed_on date not null,
    revision integer not null default 1
);
create index session_of_user on session (user_id);
create index session_completed on session (id) where status = 'completed';

create table session_exercise_part (
    id uuid primary key,
    session_id uuid not null references session on delete cascade,
    exercise_id uuid not null
);
create index part_of_session on session_exercise_part (session_id);

create table session_set (
    part_id uuid references session_exercise_part on delete cascade,
    position integer,
    reps integer not null,
    weight numeric not null,
    primary key (part_id, position)
);

-- What the worker derives from it.
create table user_exercise_session_rollups (
    session_exercise_id uuid primary key,
    user_id uuid not null references auth.users on delete cascade,
    exercise_id uuid not null,
    day date not null,
    set_count integer not null,
    volume numeric not null,
    best_weight numeric not null,
    updated_at timestamptz not null
);
create index rollups_of_user on user_exercise_session_rollups (user_id);

create table user_daily_training_stats (
    user_id uuid references auth.users on delete cascade,
    day date,
    set_count integer not null,
    volume numeric not null,
    updated_at timestamptz not null,
    primary key (user_id, day)
);
create index newest_training_stat on user_daily_training_stats (user_id, updated_at desc);

create table pr_snapshot_headers (
    user_id uuid references auth.users on delete cascade,
    generation bigint,
    anchor_date date,
    summary_count integer not null,
    primary key (user_id, generation, anchor_date)
);
create table pr_snapshot_summaries (
    user_id uuid references auth.users on delete cascade,
    generation bigint,
    anchor_date date,
    exercise_id uuid,
    best_weight numeric not null,
    recent_volume numeric not null,
    primary key (user_id, generation, anchor_date, exercise_id)
);

-- Each user's bootstrap state and rollover state.
create table user_stats_state (
    user_id uuid primary key references auth.users on delete cascade,
    requested_version bigint not null default 0,
    applied_generation bigint not null default 0
);
create table pr_snapshot_rollover (
    user_id uuid primary key references auth.users on delete cascade,
    next_refresh_at timestamptz not null,
    attempts integer not null default 0,
    last_error text,
    snapshot_generation bigint not null default 0,
    last_success_at timestamptz
);
create index rollover_due on pr_snapshot_rollover (next_refresh_at, user_id);

-- The queue. Finished jobs stay, as its record.
create table stats_jobs (
    id bigint generated always as identity primary key,
    user_id uuid not null references auth.users on delete cascade,
    scope text not null,
    target_version bigint not null,
    reason text not null,
    request_key text,
    metadata jsonb not null,
    status text not null default 'queued' check (status in ('queued', 'running', 'done')),
    lease uuid,
    lease_until timestamptz
);
create index jobs_queued on stats_jobs (id) where status = 'queued';
create index jobs_running on stats_jobs (lease_until) where status = 'running';
create index jobs_open_of_user on stats_jobs (user_id) where status <> 'done';

create table stats_projection_worker_settings (
    singleton boolean primary key default true check (singleton),
    lease interval not null default '30s',
    time_limit interval not null default '20s',
    max_active_jobs integer not null default 4
);
insert into stats_projection_worker_settings default values;
