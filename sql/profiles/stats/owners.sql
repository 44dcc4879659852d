-- State is missing, or the applied generation is not three whole headers on successive dates.
-- The dates are not compared with today's: a rollover that is due or queued is not damage.
select p.id as owner from page p
where not exists (select from public.pr_snapshot_rollover r where r.user_id = p.id offset 0)
    or not (
        select count(*) = 3
            and max(h.anchor_date) - min(h.anchor_date) = 2
            and bool_and(h.summary_count <= 128 and h.summary_count = (
                select count(*) from (
                    select from public.pr_snapshot_summaries s
                    where s.user_id = p.id and s.generation = h.generation
                        and s.anchor_date = h.anchor_date
                    order by s.exercise_id limit 129
                ) summaries
            ))
        from (
            select * from public.pr_snapshot_headers
            where user_id = p.id and generation = (
                select applied_generation from public.user_stats_state where user_id = p.id
            )
            order by anchor_date limit 3
        ) h
    )
