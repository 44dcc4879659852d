-- name: each
-- {statement} is about one profile, and is asked of all these.
select name, answer.* from unnest(:names::text[]) name, lateral ({statement}) answer

-- name: has_rechecks
select exists (select from scanner.rechecks where profile = :profile) or ({changed}) or ({needs_upkeep})

-- name: has_retries
select exists (select from scanner.retries where profile = :profile)

-- name: has_records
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
            or (
                select at from scanner.journal
                where profile = c.profile collate "C" and source = c.source collate "C" order by id limit 1
            ) < now() - make_interval(secs => :keep)
        )
    )
