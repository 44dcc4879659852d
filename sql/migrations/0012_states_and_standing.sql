alter table scanner.rechecks
    add state text not null default 'asked',  -- it replaces `acts`
    add found_by text not null default 'request',  -- or sweep, or watch
    add definition text;  -- of the source that filed it; null if any will do

update scanner.rechecks set
    state = case
        when not acts then 'verifying'
        when by_row and attempts > 0 then 'failed'
        when fingerprint is not null then 'settling'
        when touched_at is not null then 'touched'
        else 'asked'
    end,
    found_by = case
        when touched_at is not null then 'watch'
        when by_row or fingerprint is not null then 'sweep'
        else 'request'
    end;

alter table scanner.cursors
    add definition text,  -- a digest of the entry or check that began the latest sweep
    add advanced_at timestamptz,  -- when a page last moved the cursor
    add vouches boolean not null default false,  -- whether `definition` ran the last whole sweep too
    add doubts_seen bigint not null default 0,  -- how many there had been when the latest sweep began
    add doubts_answered bigint not null default 0,  -- and when the last whole one began
    add reads text[],  -- the tables and columns that its check reads
    add earlier_definition text,  -- the last one that was different
    add turned_at timestamptz;  -- when that one last came back

-- `pending` from a request until the owner is seen to have healed, and `unhealed` if it has not.
alter table scanner.marks add repair text;

-- What has happened that a sweep which began earlier cannot vouch for. It is not in scanner.cursors,
-- since a source page may hold that row's lock.
create table scanner.doubts (
    profile text not null,
    source text not null,
    definition text not null,  -- empty if it is about every definition
    times bigint not null,
    reason text not null,  -- of the latest
    at timestamptz not null,
    primary key (profile, source, definition)
);

-- Writes of that hour which had been counted as healed, and have been undone since.
alter table scanner.activity add undone bigint not null default 0;
