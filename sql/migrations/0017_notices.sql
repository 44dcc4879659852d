-- Each source that has ever been wrong or failing, and what people have yet to be told about it.
create table scanner.notices (
    profile text not null,
    source text not null,
    condition text not null,
    advice text[] not null,  -- the lines that a message gives about its latest trouble
    changed_at timestamptz not null default now(),
    untold_since timestamptz,  -- NULL if there is nothing to tell
    untold_troubles integer not null default 0,
    told_at timestamptz,
    primary key (profile, source)
);

-- Messages that wait for the relay, one row for each service, whose name is in owner_id.
-- They are not in scanner.outbox, where an application's worker would take them for jobs.
create table scanner.notice_outbox (like scanner.outbox including all);
