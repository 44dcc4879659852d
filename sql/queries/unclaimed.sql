-- name: unclaimed
-- A whole profile has no source here. The inbox's names are found by skipping through its index.
with recursive filed (profile) as (
    select min(profile) from scanner.catalog_inbox
    union all
    select (select min(profile) from scanner.catalog_inbox where profile > filed.profile)
    from filed where profile is not null
), names (profile, source) as (
    select profile, null from (
        select profile from scanner.profiles union select profile from scanner.pauses
        union (select profile from filed limit 100)
    ) known
    where profile not in (select unnest(:loaded::text[]))
    union all (
        select * from (
            select profile, source from scanner.cursors
            union select profile, source from scanner.pauses where source not in ('', '(relay)')
        ) stored
        where profile in (select unnest(:loaded::text[]))
            and (split_part(profile, '@', 1), source) not in (select * from unnest(:profiles::text[], :sources::text[]))
    )
)
select * from (
    select profile, source,
        exists (select from scanner.profiles where profile = n.profile) as registered,
        (select substr(reason, 12) from scanner.pauses where profile = n.profile and {marker}) as renamed_to,
        exists (
            select from scanner.pauses
            where profile = n.profile and source = coalesce(n.source, source) and not {marker}
        ) as paused,
        (select count(*) from scanner.outbox where n.source is null and profile = n.profile) as outbox,
        (select count(*) from scanner.retries where n.source is null and profile = n.profile) as retries,
        (select count(*) from scanner.rechecks where n.source is null and profile = n.profile)
            + (select count(*) from scanner.rechecks where profile = n.profile and source = n.source) as rechecks,
        (select count(*) from scanner.catalog where n.source is null and profile = n.profile)
            + (select count(*) from scanner.catalog_inbox where n.source is null and profile = n.profile)
            as catalog_scopes
    from names n offset 0
) counted
where renamed_to is null or source is not null or outbox + retries + rechecks + catalog_scopes > 0
order by profile, source
