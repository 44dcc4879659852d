-- name: any_due
-- Each test of `min` is made once for all tenants, and spares each its look-up in an empty table.
select :eager::boolean or ({any_changes}) or (select min(id) from scanner.catalog) is not null and (
    exists (
        select from scanner.catalog
        where profile = :profile and scope_id is null and coalesce(next_attempt_at <= :now, true)
    ) or (
        select true from scanner.catalog
        where profile = :profile and scope_id is not null and coalesce(next_attempt_at <= :now, true)
        order by changed_at limit 1
    ) is not null
)

-- name: any_changes
(select min(profile) from scanner.catalog_inbox) is not null
    and (select min(id) from scanner.catalog_inbox where profile = :profile) is not null

-- name: opening
-- Most pages of a pass over everyone have nothing to fold and no single scope to claim.
select ({any_due}) as due, ({any_changes}) as changes, (
    select true from scanner.catalog where profile = :profile and scope_id is not null
    order by changed_at limit 1
) as singles

-- name: fold
-- A change whose scope row is locked stays in the inbox: it is neither waited for nor lost.
-- Text too long for an index entry cannot be an owner's key; it is dropped and counted.
with batch as materialized (
    select ctid as row_id, id, scope_id, token, changed_at,
        coalesce(octet_length(scope_id) > 2600, false) as oversized
    from scanner.catalog_inbox where profile = :profile
    order by id limit (select :size::bigint)
    for update skip locked
), changes as materialized (
    select scope_id, (array_agg(token order by id desc))[1] as token, min(changed_at) as changed_at,
        array_agg(row_id) as row_ids,
        case when scope_id is null
            then (select id from scanner.catalog where profile = :profile and scope_id is null)
            else (select id from scanner.catalog where profile = :profile and scope_id = b.scope_id)
        end as scope_row
    from batch b where not oversized group by scope_id
), foldable as materialized (
    select * from changes
    where scope_row is null
        or exists (select from scanner.catalog where id = scope_row for update skip locked)
), added as (
    insert into scanner.catalog (profile, scope_id, latest_token, changed_at)
    select :profile, scope_id, token, changed_at from foldable where scope_row is null
), moved as (
    -- No join: with no statistics, the planner would read the whole table for each change.
    update scanner.catalog set latest_token = cast(
        (select jsonb_object_agg(scope_row, token) from foldable where scope_row is not null) ->> id::text
        as uuid
    )
    where id = any (array(select scope_row from foldable where scope_row is not null))
), drained as (
    delete from scanner.catalog_inbox
    where ctid = any (array(
        select unnest(row_ids) from foldable union all select row_id from batch where oversized
    ))
    returning 1
)
select (select count(*) from drained) as drained, (select count(*) from changes) as scopes,
    (select count(*) from batch where oversized) as oversized

-- name: claim_global
select {columns} from scanner.catalog
where profile = :profile and scope_id is null
    and (:eager or coalesce(next_attempt_at, '-infinity') <= :now)
for update skip locked

-- name: claim_single
select {columns} from scanner.catalog
where profile = :profile and scope_id is not null and coalesce(next_attempt_at, '-infinity') <= :now
order by changed_at
limit (select :size::bigint)
for update skip locked

-- name: save_pass
update scanner.catalog set
    scan_token = :token, cursor_id = :cursor, watermark_id = :watermark, walk = :walk,
    attempts = 0, next_attempt_at = null, last_error = null
where id = :id

-- name: note_turn
update scanner.catalog set had_turn = :had_turn where id = :id

-- name: finish
delete from scanner.catalog where id = any (:ids::bigint[])

-- name: fail
update scanner.catalog set
    attempts = attempts + 1,
    next_attempt_at = :now::timestamptz + scanner.backoff(attempts + 1),
    last_error = :error
where id = any (:ids::bigint[])

-- name: ask_everyone
select scanner.catalog_changed(:profile)

-- name: everyone_pending
select exists (select from scanner.catalog where profile = :profile and scope_id is null)
    or exists (select from scanner.catalog_inbox where profile = :profile and scope_id is null)
