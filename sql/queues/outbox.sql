-- name: pending
-- A row that a relay has locked, or has left in doubt, may have been pushed and run already, so it covers nothing.
-- All tenants share their profile's name here, so that one relay serves them.
-- There is no LIMIT, which would tempt the planner into a sequential scan for each owner.
select distinct r.owner from request r
cross join lateral (
    select from scanner.outbox where profile = {profile} and owner_id = r.owner::text and not in_doubt
        and payload -> 'metadata' -> 'schema' is not distinct from r.metadata -> 'schema'
    offset 0 for share skip locked
) waiting

-- name: sql
insert into scanner.outbox (profile, owner_id, payload)
select {profile}, r.owner::text, {payload} from request r
returning owner_id as owner, id as job_id
