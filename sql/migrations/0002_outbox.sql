-- Requests that wait for the application's relay, which pushes them to its broker and deletes them.
create table scanner.outbox (
    id bigint generated always as identity primary key,
    profile text not null,
    owner_id text not null,
    payload jsonb not null,
    created_at timestamptz not null default now()
);

-- A relay and the backlog's age both find a profile's oldest rows without sorting.
create index outbox_oldest on scanner.outbox (profile, created_at, id);
-- Whether an owner has a row waiting is one probe, however deep the backlog.
create index outbox_owner on scanner.outbox (profile, owner_id);
