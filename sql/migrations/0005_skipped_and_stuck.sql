alter table scanner.cursors
    add suspect_rows bigint,  -- the check fails somewhere in this many rows after the cursor
    add skips_in_a_row integer not null default 0;

alter table scanner.catalog add walk text;  -- the table and key that its cursor belongs to

-- In both of these, a row from before the last finished sweep is stale, and waits to be pruned.
create table scanner.skipped (
    profile text not null,
    source text not null,
    row_key text not null,
    sweep bigint not null,
    last_error text not null
);
-- A key can be too long for an index entry.
create unique index skipped_key on scanner.skipped (profile, source, md5(row_key));
create index skipped_stale on scanner.skipped (profile, source, sweep);

create table scanner.marks (
    profile text not null,
    owner_id text not null,
    source text not null,
    sweep bigint not null,  -- the last that found the owner broken
    streak integer not null,  -- successive sweeps that found it with no repair pending
    counted boolean not null,  -- whether `sweep` is one of those
    primary key (profile, owner_id, source)
);
create index marks_stale on scanner.marks (source, sweep, profile);
create index marks_stuck on scanner.marks (profile, source, sweep) where streak >= 3;

create table scanner.pruning (
    profile text primary key,
    reached text,  -- the last receipt looked at
    pruned bigint not null
);
