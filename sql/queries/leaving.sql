-- name: tables
-- Read from the catalog, so that it is right for a schema of any version.
select relname::text as name, oid::regclass::text as quoted,
    array(select attname::text from pg_attribute where attrelid = c.oid and not attisdropped) as columns
from pg_class c where relnamespace = to_regnamespace('scanner') and relkind = 'r' order by 1

-- name: of_profile
-- This and the next pick the rows of one profile or source. NULL stands for all of them.
(:profile::text is null or profile = :profile)

-- name: of_source
(:profile::text is null or profile = :profile) and (:source::text is null or source = :source)

-- name: count
select count(*) from {table} where {chosen}

-- name: delete
delete from {table} where {chosen}

-- name: pauses
-- Real pauses, without the rows that only mark a name as given up.
select profile, source, reason from scanner.pauses where {chosen} and not {marker} order by 1, 2

-- name: undoable
-- How many writes in the journal `undo` could still take back.
select count(*) from scanner.journal where {chosen} and action <> 'request' and undone_at is null

-- name: cron_jobs
-- The pg_cron jobs that were running until `takeover` switched them off.
select job_name from scanner.takeovers where {chosen} and active order by 1

-- name: watched_tables
select distinct table_name, coalesce({table_named}::text, table_name) as shown
from scanner.watches, jsonb_object_keys(tables) table_name where {chosen} order by 2

-- name: watched_changes
-- How many changes in the inbox are waiting for the chosen sources.
select count(*) from scanner.inbox i where exists (
    select from scanner.watches w
    where {chosen} and w.feed = i.feed and (w.id = i.watch or w.tables ? i.relation)
)

-- name: all_changes
select count(*) from scanner.inbox

-- name: delete_receipts
-- A source that comes back counts its sweeps from 0 again, and would take these for its own.
delete from scanner.requests
where profile = :profile and starts_with(request_key, concat_ws(':', 'drift', :source::text, ''))

-- name: profiles
-- The registered profiles, without those whose name was given up.
select profile from scanner.profiles p
where not exists (select from scanner.pauses where profile = p.profile and {marker}) order by 1

-- name: states
-- The names that a profile or one of its sources has state under: its own and its tenants'.
select profile from (
    select profile, null from scanner.profiles
    union all select profile, source from scanner.cursors union all select profile, source from scanner.pauses
) known (profile, source)
where split_part(profile, '@', 1) = :profile and source is not distinct from :source::text

-- name: sources
select source from scanner.cursors where profile = :profile order by 1

-- name: keep_pages_out
-- Every page reads the ledger first, and the application never does.
lock table scanner.migrations in access exclusive mode

-- name: drop_schema
set local client_min_messages = warning;
drop schema scanner cascade
