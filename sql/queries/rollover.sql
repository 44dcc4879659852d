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
-- {mine} is not qualified, so the names in `q` must not be ones that the due table could have.
update {table} scanner_due set
    {attempts} = case
        when q.scanner_error is null then 0
        else least(coalesce(scanner_due.{attempts}, 0), 32766) + 1
    end,
    {error} = coalesce(left(q.scanner_error, {error_length}), {no_error}),
    {due} = coalesce(
        q.scanner_midnight,
        :now::timestamptz + scanner.backoff(coalesce(scanner_due.{attempts}, 0)::integer + 1)
    )
from unnest(:owners::text[], :midnights::timestamptz[], :errors::text[])
    q (scanner_owner, scanner_midnight, scanner_error)
where {mine} and scanner_due.{owner} = cast(q.scanner_owner as {owner_type})
    and scanner_due.{owner} = any (cast(:owners::text[] as {owner_type}[]))

-- name: backlog
select count(*) as due,
    coalesce(extract(epoch from now() - min({due}) filter (where isfinite({due}))), 0)::float8
        as oldest_due_age_seconds
from {table} where {mine} and {due} <= now()

-- name: last_success
select max({success})::timestamptz from {table} where isfinite({success})
