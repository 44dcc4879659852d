-- name: newest_relation
-- Read before a profile's `setup` runs. A relation with a higher OID is one that it made.
select max(oid) from pg_class

-- name: stops_writers
-- Whether this transaction has locked the application's writers out of a table that was there before.
select exists (
    select from pg_locks join pg_class c on c.oid = relation
    where pid = pg_backend_pid() and c.oid <= :newest and relkind in ('r', 'p')
        and relnamespace <> 'scanner'::regnamespace
        and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
)
