alter table scanner.cursors add recent_findings bigint[] not null default '{}';  -- oldest first

alter table scanner.journal
    add outcome text,  -- healed or unhealed
    add verifying boolean not null default false;
-- A verdict finds its entries without reading an owner's whole history.
create index journal_verifying on scanner.journal (profile, source, owner_id) where verifying;

alter table scanner.rechecks
    add acts boolean not null default true,  -- if not, it only looks whether a repair has worked
    add touched_at timestamptz,  -- of the first watched write that it is for
    add suspects bigint[],  -- each cause's id, followed by how often that touched the owner
    add found_at timestamptz,  -- when the drift that is being verified began, or was found
    add verify_until timestamptz,
    add origin text;  -- the window in which a sweep found it

-- A source that has triggers. `install` makes those, and a sequence that measures its inbox.
create table scanner.watches (
    id integer generated always as identity primary key,
    profile text not null,
    source text not null,
    installed jsonb not null,  -- what the triggers were made from
    overflowed boolean not null default false,
    sweep_owed_at timestamptz,  -- it is owed until a sweep that began later has finished
    unique (profile, source)
);

-- The application's writes only ever append here. It has no constraint that they could break, and
-- vacuum never shortens it, which would need a lock.
create table scanner.inbox (
    watch integer,
    weight integer,  -- its size, in units of 512 bytes
    at timestamptz,
    owners text[],  -- null asks for a sweep
    statement text,
    role text,
    application text
) with (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
alter table scanner.inbox replica identity full;  -- or a publication of all tables would forbid deletes
-- A page finds each source's oldest rows without sorting.
create index inbox_oldest on scanner.inbox (watch, at);

-- A sequence can be read and raised with no lock and no snapshot, so under any isolation level.
create function scanner.inbox_level(watch integer) returns bigint
language sql volatile security definer set search_path = ''
as $$ select coalesce(pg_sequence_last_value(to_regclass('scanner.inbox_level_' || $1)), 0) $$;

create function scanner.set_inbox_level(watch integer, level bigint) returns bigint
language sql volatile security definer set search_path = ''
as $$ select setval(to_regclass('scanner.inbox_level_' || $1), $2) $$;

-- Statements that touched watched owners, with their literals masked.
create table scanner.causes (
    profile text not null,
    source text not null,
    id bigint not null,
    statement text not null,
    role text not null,
    application text not null,
    changes bigint not null,
    drifted bigint not null default 0,
    last_seen_at timestamptz not null,
    last_drift_at timestamptz,
    primary key (profile, source, id)
);

-- What happened to each source in each hour. It changes only under the profile's delivery lock.
create table scanner.activity (
    profile text not null,
    source text not null,
    hour timestamptz not null,
    watched bigint not null,  -- findings that watching led to
    healed bigint not null,
    unhealed bigint not null,
    unhealed_owners text[] not null,  -- the latest few
    primary key (profile, source, hour)
);
