-- When each owner next rolls over, and for which day. If the application has a due table of its
-- own, the due time, attempts and error are there, and a row here only remembers the day.
create table scanner.rollovers (
    profile text not null,
    owner_id text not null,
    next_refresh_at timestamptz,
    attempts integer not null default 0,
    last_error text,
    next_day date,  -- the first day that has not been asked for; null until one has
    owed_since timestamptz,  -- until then, the due time that a backoff replaced
    primary key (profile, owner_id)
);

-- Being partial, it cannot tempt the planner away from the primary key when looking up an owner.
create index rollovers_due on scanner.rollovers (profile, next_refresh_at, owner_id)
where next_refresh_at is not null;

-- Where a new process takes up the walk that enrols owners and then drops them.
create table scanner.rollover_walks (
    profile text primary key,
    walk text not null,  -- the table and key that the cursor belongs to
    dropping boolean not null,
    cursor_id text
);
