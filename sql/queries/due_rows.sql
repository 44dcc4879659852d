-- {table} is the due table, and {owner}, {due}, {attempts} and {error} are its columns.

-- name: any_due
select {due} <= :now from {table} where {mine} order by {due} limit 1

-- name: claim
-- A due time from before :earliest, such as -infinity, stands for "at once" and owes no past days.
select {owner_text} as owner, coalesce({attempts}, 0) as attempts,
    case when {due} > :earliest::timestamptz then {due} else :now end as due
from {table} scanner_due
where {mine} and {due} <= :now
order by scanner_due.{due}, scanner_due.{owner}
limit (select :size::bigint)
for no key update skip locked

-- name: save
-- {mine} is not qualified, so the names in `q` must not be ones that the due table could have.
-- One midnight stands for all. The planner is not told how many owners there are, or it would read
-- a table of some tens of thousands whole for each page.
update {table} scanner_due set
    {attempts} = case
        when q.scanner_error is null then 0
        else least(coalesce(scanner_due.{attempts}, 0), 32766) + 1
    end,
    {error} = coalesce(left(q.scanner_error, {error_length}), {no_error}),
    {due} = coalesce(
        q.scanner_midnight,
        case when q.scanner_error is null then (:midnights::timestamptz[])[1] end,
        :now::timestamptz + scanner.backoff(coalesce(scanner_due.{attempts}, 0)::integer + 1)
    )
from unnest((select :owners::text[]), (select :midnights::timestamptz[]), (select :errors::text[]))
    q (scanner_owner, scanner_midnight, scanner_error)
where {mine} and scanner_due.{owner} = cast(q.scanner_owner as {owner_type})

-- name: recall
select r.owner_id, case when isfinite(r.next_day) then r.next_day end as next_day,
    case when isfinite(r.owed_since) then r.owed_since end as owed_since
from unnest(:owners::text[]) q (owner), lateral (
    select * from scanner.rollovers where profile = :profile and owner_id = q.owner offset 0
) r

-- name: remember
-- An upsert finds its rows by primary key even before the table has statistics.
insert into scanner.rollovers as r
    (profile, owner_id, next_refresh_at, attempts, last_error, next_day, owed_since)
select :profile, owner,
    case when :own then coalesce(midnight, :now::timestamptz + scanner.backoff(attempts)) end,
    case when :own then attempts else 0 end,
    case when :own then error end,
    next_day, owed_since
from unnest(
    :owners::text[], :midnights::timestamptz[], :attempts::integer[], :errors::text[],
    :next_days::date[], :owed_since::timestamptz[]
) q (owner, midnight, attempts, error, next_day, owed_since)
on conflict (profile, owner_id) do update set
    next_refresh_at = excluded.next_refresh_at, attempts = excluded.attempts,
    last_error = excluded.last_error, next_day = excluded.next_day, owed_since = excluded.owed_since

-- name: backlog
select count(*) as due,
    coalesce(extract(epoch from now() - min({due}) filter (where isfinite({due}))), 0)::float8
        as oldest_due_age_seconds,
    (select max({success})::timestamptz from {table} where isfinite({success})) as last_success_at
from {table} where {mine} and {due} <= now()
