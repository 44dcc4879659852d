alter table scanner.rechecks
    add seen_at timestamptz,  -- when it was first seen with this fingerprint
    add looked_at timestamptz,  -- and when last
    add looks integer not null default 0,  -- that have found it still wrong, while it settled
    add sweep bigint,  -- that found it, for a careful source
    add place bigint;  -- how many rows that sweep had examined when it came to this one
-- The fuse counts a finding's neighbours, and the watched findings, without reading the rest.
create index rechecks_placed on scanner.rechecks (profile, source, place) where place is not null;
create index rechecks_watched on scanner.rechecks (profile, source)
    where found_by = 'watch' and state in ('settling', 'restless', 'waiting');

-- What is known of how late the application is. It changes only under the profile's delivery lock.
create table scanner.waits (
    profile text not null,
    source text not null,
    seconds float8,  -- the wait that has been learned
    learned_from text,  -- clearing or bounce
    bounces bigint not null default 0,
    bounced_at timestamptz,
    primary key (profile, source)
);

-- The fuse of each definition of a careful source. It changes under the delivery lock, or on a resume.
create table scanner.fuses (
    profile text not null,
    source text not null,
    definition text not null,
    accepted boolean not null default false,  -- it has passed the test for a new definition
    swept_at timestamptz,  -- when its first whole sweep ended
    table_rows bigint not null default 0,  -- that sweep's count, or else an estimate
    -- A large table is tested on a sample: the keys that its remaining windows begin at.
    sampling boolean not null default false,
    sample_keys text[],
    sample_rows bigint not null default 0,
    sample_findings bigint not null default 0,
    -- The findings that have been let through since that sweep began.
    counted bigint not null default 0,
    counted_sweep bigint,
    blown_at timestamptz,
    resumed_at timestamptz,
    -- A resume allows the sweeps up to this one, once enough of what it had stopped is still there.
    allowed_sweep bigint,
    still_there bigint not null default 0,
    primary key (profile, source, definition)
);
