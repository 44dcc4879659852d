-- name: watches
from scanner.watches w
where w.profile = :profile and w.source = any (:watched::text[])
    and not exists (select from scanner.pauses p where p.profile = w.profile and p.source = w.source)

-- name: any
select exists (
    select {watches} and (
        select at from scanner.inbox where watch = w.id order by at limit 1
    ) <= coalesce(:due_by::timestamptz, 'infinity')
)

-- name: any_high
select exists (select {watches} and (w.overflowed or scanner.inbox_level(w.id) > {capacity} / 4))

-- name: lower_levels
-- Triggers only raise a level, so it is set back here to what is really waiting. That cannot be
-- rolled back, so an overflow is first stored by one page, and only then cleared by another.
update scanner.watches set
    overflowed = not high.lowered,
    sweep_owed_at = case when high.lowered then clock_timestamp() else sweep_owed_at end
from (
    select id, was_overflowed, level > {capacity} * 0.9 as is_full, case
        when level > {capacity} * 0.9 and not was_overflowed then false
        else (
            select case when count(*) < 20000 and coalesce(sum(weight), 0) < {capacity} / 2
                then scanner.set_inbox_level(id, coalesce(sum(weight), 0)) is not null else false end
            from (select weight from scanner.inbox where watch = id order by at limit 20000) waiting
        )
    end as lowered
    from (
        select w.id, w.overflowed as was_overflowed, scanner.inbox_level(w.id) as level {watches} offset 0
    ) levels
    where was_overflowed or level > {capacity} / 4 offset 0
) high
where watches.id = high.id and (high.was_overflowed or high.is_full)

-- name: take
-- Each source's oldest rows, until they name `size` owners. A row that commits later stays.
-- One value that cannot be read or filed would fail every page, so a sweep stands in for it: it may
-- be too long for an index or, under SQL_ASCII, not be UTF-8.
with taken as (
    delete from scanner.inbox where ctid = any (array(
        select oldest.ctid from (select w.id {watches}) w, lateral (
            select ctid, sum(touched) over (order by at rows unbounded preceding) - touched as before
            from (
                select ctid, at, coalesce(cardinality(owners), 1) as touched from scanner.inbox
                where watch = w.id and at <= coalesce(:due_by::timestamptz, 'infinity')
                order by at limit (select :size::bigint)
            ) first
        ) oldest
        where before < :size
    ))
    returning *, array(
        select o from unnest(owners) o
        where octet_length(o) <= 2000 and (getdatabaseencoding() <> 'SQL_ASCII' or o !~ E'[\\x80-\\xff]')
    ) as usable
), owed as (
    update scanner.watches set sweep_owed_at = clock_timestamp()
    where id in (select watch from taken where cardinality(owners) is distinct from cardinality(usable))
)
select w.source, t.at, case when t.owners is not null then t.usable end as owners,
    case getdatabaseencoding()
        when 'SQL_ASCII' then regexp_replace(t.statement, E'[\\x80-\\xff]', '_', 'g') else t.statement
    end as statement,
    t.role, t.application
from taken t join scanner.watches w on w.id = t.watch

-- name: still_waiting
-- Of a source's oldest changes, those that name any of these owners. The rest are not read.
select :source::text, at, named, case getdatabaseencoding()
        when 'SQL_ASCII' then regexp_replace(statement, E'[\\x80-\\xff]', '_', 'g') else statement
    end, role, application
from (
    select *, array(select o from unnest(owners) o where o = any (:owners::text[])) as named from (
        select *, sum(weight) over (order by at rows unbounded preceding) as read from (
            select * from scanner.inbox
            where watch = (select id from scanner.watches where profile = :profile and source = :source)
            order by at limit (select 10000)
        ) oldest
    ) weighed
    where read <= 10000 and statement is not null offset 0
) changes
where cardinality(named) > 0
