-- name: now
select now()

-- name: standing
select source, sweep, watermark_id is not null as under_way, last_started_at,
    sweep_examined, sweep_expected,
    (
        select max(coalesce(' (' || reason || ')', '')) from scanner.pauses p
        where p.profile = c.profile and p.source in ('', c.source)
    ) as why_paused
from scanner.cursors c where profile = :profile and source = any (:sources::text[])

-- name: left
select (select count(*) from scanner.retries where profile = :profile) as undelivered, (
    select count(*) from scanner.skipped s join scanner.cursors c using (profile, source)
    where profile = :profile and source = any (:sources::text[]) and s.sweep >= c.sweep - 1
) as skipped

-- name: canonical
-- An owner's text as the owners table has it; or, for one that is not there, as its type writes it.
select
    (select {key_text} from {table} where {row} = cast(scanner_owner as {owner_type})) as stored,
    {parsed_text} as parsed
from unnest(:owners::text[]) with ordinality scanner_wanted (scanner_owner, scanner_position)
order by scanner_position

-- name: ask_everyone
select scanner.catalog_changed(:profile)

-- name: everyone_pending
select exists (select from scanner.catalog where profile = :profile and scope_id is null)
    or exists (select from scanner.catalog_inbox where profile = :profile and scope_id is null)
