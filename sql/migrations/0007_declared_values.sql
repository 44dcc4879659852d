alter table scanner.cursors
    add last_findings bigint,  -- of the last sweep that finished
    add in_gap boolean not null default false;  -- among rows that a declared entry's table lacks

-- Whether the owner's drift was only reported, and so is still there.
alter table scanner.marks add reported boolean not null default false;
create index marks_reported on scanner.marks (profile, source, sweep) where reported;

-- Rows and owners to look at again: to see whether they have settled, after a write that failed or
-- met a lock, or because someone asked.
create table scanner.rechecks (
    profile text not null,
    source text not null,
    by_row boolean not null,
    subject text not null,  -- a row's key, or else an owner
    walk text not null,  -- the table and key that `subject` or `after_key` belongs to
    after_key text,  -- for an owner with more findings than one page takes
    fingerprint text,  -- of the finding that has to be seen again, under `settle`
    attempts integer not null,  -- that failed
    last_error text,
    due_at timestamptz not null,
    created_at timestamptz not null,
    primary key (profile, source, by_row, subject)
);
-- A page finds each source's oldest rechecks without sorting.
create index rechecks_due on scanner.rechecks (profile, source, due_at);

-- Each write and each request for drift. A value is its column's text, which reads back exactly.
create table scanner.journal (
    id bigint generated always as identity,
    at timestamptz not null default statement_timestamp(),
    profile text collate "C" not null,
    source text collate "C" not null,
    owner_id text collate "C",
    action text not null,  -- update, insert, delete or request
    relation text,  -- the table that was written
    key jsonb,
    before jsonb,
    after jsonb,
    detail jsonb,
    undone_at timestamptz,
    -- A profile's writers hold its delivery lock, so within a source this is the order of time.
    primary key (profile, source, id)
);
-- One owner's history is found without reading the others'.
create index journal_owner on scanner.journal (owner_id);
