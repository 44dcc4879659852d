-- name: feeds
-- A profile has one feed, or two after it has been merged with another by `renamed_from`.
select distinct feed from scanner.watches where profile = :profile

-- name: changed
-- While earlier changes are still being worked off as rechecks, later ones wait where they are.
select (select min(feed) from scanner.inbox) is not null and exists (
    select from ({feeds}) f where (
        select at from scanner.inbox where feed = f.feed order by at limit 1
    ) <= coalesce(:due_by::timestamptz, 'infinity')
) and not ({touched_are_due})

-- name: any_due
select ({changed}) or :upkeep::boolean and ({needs_upkeep})

-- name: opening
select ({changed}) as changed, ({needs_upkeep}) as needs_upkeep

-- name: lower_level
-- What the level of the feed `f` can be set back to, or null if it is low, or the inbox is not.
case when scanner.inbox_level(f.feed) > {capacity} / 4 then (
    select coalesce(sum(weight), 0)
    from (select weight from scanner.inbox where feed = f.feed order by at limit 20000) waiting
    having count(*) < 20000 and coalesce(sum(weight), 0) <= {capacity} / 8
) end

-- name: needs_upkeep
-- Whether `keep_up` has something to do.
select exists (
    select from (
        select feed, min(missed) as least, max(missed) as most from scanner.watches
        where profile = :profile group by feed offset 0
    ) f
    where least <> most or scanner.inbox_missed(feed) <> most or {lower_level} is not null
)

-- name: keep_up
-- Triggers only raise a level, so it is set back here to what is really waiting. If they have
-- turned a change away since the last time, each source owes a sweep.
with feeds as materialized (
    select feed, scanner.inbox_missed(feed) as missed, {lower_level} as level from ({feeds}) f
), owed as (
    update scanner.watches w set missed = f.missed, sweep_owed_at = clock_timestamp()
    from feeds f where w.feed = f.feed and w.missed <> f.missed
)
select scanner.set_inbox_level(feed, level) from feeds where level is not null

-- name: readers
-- The sources that a row `shape` of the inbox is for, each with the prefixes of its columns' values.
-- Those are owners unless the source has `watch = true`, and then `routed` names the columns.
select w.id, w.source, (w.installed -> 'causes')::boolean as causes,
    case when w.installed ? 'map' then array(
        select name from unnest(shape.columns) with ordinality c (name, place)
        where w.tables -> shape.relation ? name order by place
    ) end as routed,
    case when cardinality(shape.columns) > 1 then array(
        select place || ':' from unnest(shape.columns) with ordinality c (name, place)
        where w.tables -> shape.relation ? name order by place
    ) else array[''] end as prefixes
from scanner.watches w
where w.feed = shape.feed and (w.id = shape.watch or w.tables -> shape.relation ?| shape.columns)
    and w.installed ->> 'writer' is distinct from shape.writer

-- name: statement
case getdatabaseencoding()
    when 'SQL_ASCII' then regexp_replace(statement, E'[\\x80-\\xff]', '_', 'g') else statement
end

-- name: take
-- The oldest rows, until they name `size` owners, once for each source that they are for. A row that
-- commits later stays. A sweep stands in for the changes of a source that this scanner does not
-- know, and for a value that would fail every page: it may be too long for an index or, under
-- SQL_ASCII, not be UTF-8.
with taken as (
    delete from scanner.inbox where ctid = any (array(
        select oldest.ctid from ({feeds}) f, lateral (
            select ctid, sum(touched) over (order by at rows unbounded preceding) - touched as before
            from (
                select ctid, at, coalesce(cardinality(owners), 1) as touched from scanner.inbox
                where feed = f.feed and at <= coalesce(:due_by::timestamptz, 'infinity')
                order by at limit (select :size::bigint)
            ) first
        ) oldest
        where before < :size
    ))
    returning *, row(feed, watch, relation, columns, writer)::text as shape, array(
        select o from unnest(owners) o
        where octet_length(o) <= 2000 and (getdatabaseencoding() <> 'SQL_ASCII' or o !~ E'[\\x80-\\xff]')
    ) as usable
), readers as materialized (
    select shape.shape, reader.*, reader.source = any (:watched::text[]) as known
    from (select distinct shape, feed, watch, relation, columns, writer from taken) shape, lateral ({readers}) reader
), owed as (
    update scanner.watches set sweep_owed_at = clock_timestamp()
    where id in (
        select id from readers where not known or shape in (
            select shape from taken
            where owners is null or cardinality(owners) <> cardinality(usable)
                and cardinality(usable) < (select count(o) from unnest(owners) o)
        )
    )
)
select r.source, r.prefixes, at, usable, case when causes then {statement} end, role, application,
    owners is null as unlisted, relation, routed,
    (select sum(coalesce(cardinality(owners), 1)) from taken) as touched
from taken t left join readers r on r.shape = t.shape and known

-- name: still_waiting
-- Of the oldest changes that are for a source, those that name any of these owners, or list none,
-- or have values that may lead to them.
-- It gives at least one row, for `more`.
with weighed as (
    select *, sum(weight) over (order by at rows unbounded preceding) as read from (
        select *, row(feed, watch, relation, columns, writer)::text as shape from scanner.inbox
        where feed = (select feed from scanner.watches where profile = :profile and source = :source)
        order by at limit (select :most::bigint + 1)
    ) first
), oldest as (
    select * from weighed where read - weight < :most and statement is not null
), readers as materialized (
    select shape.shape, prefixes, routed,
        array(select prefix || owner from unnest(prefixes) prefix, unnest(:owners::text[]) owner) as sought
    from (select distinct shape, feed, watch, relation, columns, writer from oldest) shape, lateral ({readers}) reader
    where reader.source = :source and causes
)
select :source::text, prefixes, at, array(select o from unnest(owners) o where o = any (sought) or routed is not null and o is not null),
    {statement}, role, application, owners is null as unlisted, relation, routed, more
from (select exists (select from weighed where read - weight >= :most) as more) rest
left join (oldest join readers using (shape)) on owners is null or owners && sought or routed is not null

-- name: owe_sweep
-- A sweep that is under way goes on, and the next follows it without a rest.
update scanner.watches set sweep_owed_at = clock_timestamp() where profile = :profile and source = :source
