-- name: gate
-- The first statement of every page. The lane's own {opening} runs only if the page may go on.
with scanner_gate as materialized (
    select
        coalesce(:fixed_now::timestamptz, now()) as now,
        (select max(version) from scanner.migrations) as version,
        exists (select from scanner.profiles where profile = :profile) as registered,
        -- Comparing OIDs first is several times quicker, for a profile that names many tables.
        case when :pinned::text[] <> '{}' and exists (
            select from scanner.profiles p, jsonb_each(p.tables) t
            where p.profile = :profile and to_regclass(quote_ident(t.key))::oid::text <> t.value ->> 1
        ) then scanner.other_table(:profile, :pinned) end as other_table,
        exists (select from scanner.pauses where profile = :profile and source = '') as paused
)
select * from scanner_gate left join lateral (
    select * from ({opening}) opening where version = :version and registered and not paused
        and other_table is null offset 0
) opening on true

-- name: questions
select array[{questions}]
where not exists (select from scanner.pauses where profile = :profile and source = '')

-- name: delivery_lock
hashtext('scanner.delivery'), hashtext(:profile)

-- name: lock_delivery
select pg_try_advisory_xact_lock({key})

-- name: await_delivery
select pg_advisory_xact_lock({key})

-- name: now
select now()
