-- name: stale
-- {table} is scanner.marks or scanner.skipped.
with gone as (
    delete from {table} where ctid = any (array(
        select old.ctid from scanner.cursors c, lateral (
            select ctid from {table}
            where profile = c.profile and source = c.source and sweep < c.sweep - 1
            order by sweep limit (select :size::bigint)
            for update skip locked
        ) old
        where c.profile = :profile
    ))
    returning 1
)
select count(*) from gone

-- name: reached
select reached from scanner.pruning where profile = :profile

-- name: receipts
-- An orphan that a check still finds keeps its receipt, which may name a job that is pending.
select owner_id, exists (
        select from (
            select * from scanner.marks where profile = :profile and owner_id = r.owner_id offset 0
        ) m
        where m.source = any (:sources::text[])
            and m.sweep >= (
                select sweep - 1 from scanner.cursors where profile = :profile and source = m.source
            )
        offset 0
    ) as marked
from (
    select owner_id from scanner.requests where profile = :profile and {after}
    order by owner_id limit (select :size::bigint)
) r

-- name: save
with gone as (
    delete from scanner.requests where profile = :profile and owner_id = any (:owners::text[])
)
insert into scanner.pruning as p values (:profile, :reached, :pruned)
on conflict (profile) do update set reached = excluded.reached, pruned = p.pruned + excluded.pruned

-- name: any_records
-- Whether there may be anything to prune or to count. A wrong yes does no harm.
select exists (select from scanner.requests where profile = :profile)
    or exists (select from scanner.retries where profile = :profile)
    or exists (select from scanner.rechecks where profile = :profile)
    or exists (select from scanner.skipped where profile = :profile)
    or exists (select from scanner.activity where profile = :profile and hour < now() - interval '7 days')
    or exists (select from scanner.causes where profile = :profile and last_seen_at < now() - make_interval(secs => :keep))
    or exists (
        select from scanner.cursors c where profile = :profile and (
            (select min(sweep) from scanner.marks where profile = c.profile and source = c.source) < c.sweep - 1
            or exists (select from scanner.marks where profile = c.profile and source = c.source and reported)
            or least((
                select at from scanner.journal_rows
                where profile = c.profile collate "C" and source = c.source collate "C" order by id limit 1
            ), (
                select at from scanner.journal_pages
                where profile = c.profile collate "C" and source = c.source collate "C" order by last_id limit 1
            )) < now() - make_interval(secs => :keep)
        )
    )
