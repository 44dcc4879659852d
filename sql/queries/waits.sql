-- name: learned
select seconds from scanner.waits where profile = :profile and source = :source

-- name: grow
-- {evidence} gives a wait, what it was learned from, and a number of bounces. A wait never shrinks.
insert into scanner.waits as w (profile, source, seconds, learned_from, bounces, bounced_at)
select :profile, :source, seconds, learned_from, bounces, case when bounces > 0 then statement_timestamp() end
from ({evidence}) evidence (seconds, learned_from, bounces)
on conflict (profile, source) do update set
    seconds = greatest(w.seconds, excluded.seconds),
    learned_from = case when excluded.seconds > coalesce(w.seconds, 0) then excluded.learned_from else w.learned_from end,
    bounces = w.bounces + excluded.bounces, bounced_at = coalesce(excluded.bounced_at, w.bounced_at)

-- name: clearing
select :seconds::float8, 'clearing', 0

-- name: bounces
-- The page's own writes are the source's latest. One is a bounce if it takes a number back by as much
-- as the write before it had moved it, and the application has changed that number in between. Only
-- one that leaves the very same value is learned from, since two bugs can also cancel each other.
with recent as materialized (
    select *, row_number() over (order by id desc) <= :written::integer as fresh from ({newest}) latest
    where at > statement_timestamp() - make_interval(secs => :longest)
        -- Mostly no owner has two of those, which is far quicker to see.
        and (select count(*) > count(distinct owner_id) from ({newest}) owners)
), pairs as (
    select * from (
        select id, fresh, action, before as found, after as written, at - lag(at) over its as took,
            lag(before) over its as found_first, lag(after) over its as written_first,
            lag(undone_at) over its as undone_at, lag(fresh) over its as follows_fresh
        -- IS TRUE has the list hashed, where a join would be a nested loop.
        from recent where (key in (select key from recent where fresh)) is true
        window its as (partition by key order by id)
    ) each_write
    where fresh and not follows_fresh and action = 'update'
), bounced as (
    select took, bool_or(written -> name = written_first -> name) as exactly
    from pairs, jsonb_object_keys(written) name, lateral (
        select array[
            found ->> name, written ->> name, coalesce(found_first ->> name, '0'), written_first ->> name
        ] as texts
    ) t, lateral (
        select case when array_to_string(texts, ' ') ~ '^(-?[0-9]+([.][0-9]+)?( |$)){4}$' then texts::numeric[] end as n
    ) numbers
    where undone_at is null and n[2] - n[1] = n[3] - n[4] and n[2] <> n[1] and n[1] <> n[4]
    group by id, took
)
select case when :learns::boolean and bool_or(exactly)
        then least(:times::float8 * extract(epoch from max(took) filter (where exactly))::float8, :longest::float8)
    end, 'bounce', count(*)
from bounced having count(*) > 0
