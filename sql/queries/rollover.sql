-- {table} is the due table, and {owner}, {due}, {attempts} and {error} are its columns.

-- name: any_due
select {due} <= :now from {table} where {mine} order by {due} limit 1

-- name: claim
select {owner_text} as owner, coalesce({attempts}, 0) as attempts
from {table} scanner_due
where {mine} and {due} <= :now
order by scanner_due.{due}, scanner_due.{owner}
limit (select :size::bigint)
for no key update skip locked

-- name: save
update {table} scanner_due set
    {attempts} = case
        when q.error is null then 0 else least(coalesce(scanner_due.{attempts}, 0), 32766) + 1
    end,
    {error} = left(q.error, {error_length}),
    {due} = coalesce(
        q.midnight,
        :now::timestamptz + scanner.backoff(coalesce(scanner_due.{attempts}, 0)::integer + 1)
    )
from unnest(:owners::text[], :midnights::timestamptz[], :errors::text[]) q (owner, midnight, error)
where {mine} and scanner_due.{owner} = cast(q.owner as {owner_type})
    and scanner_due.{owner} = any (cast(:owners::text[] as {owner_type}[]))

-- name: backlog
select count(*) as due,
    coalesce(extract(epoch from now() - min({due}) filter (where isfinite({due}))), 0)::float8
        as oldest_due_age_seconds
from {table} where {mine} and {due} <= now()

-- name: last_success
select max({success})::timestamptz from {table} where isfinite({success})
