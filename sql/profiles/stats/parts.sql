-- A part of a completed session has no rollup.
--
-- Both tables have the same key, so the page is laid beside an equally long run of rollup keys.
-- That reads two indexes in order and no table. A FULL JOIN cannot become a nested loop.
with beside as (
    select session_exercise_id as id from public.user_exercise_session_rollups
    where session_exercise_id >= (select id from page order by id limit 1)
    order by session_exercise_id limit (select count(*) from page)
), suspect as materialized (
    select p.id from page p full join beside r on r.id = p.id where r.id is null
)
-- Orphaned rollups can cut the run short, so each suspect is looked up. A draft's owner is NULL.
select (
    select s.user_id from public.session s
    where s.id = (select session_id from public.session_exercise_part where id = suspect.id)
        and s.status = 'completed'
        and not exists (
            select from public.user_exercise_session_rollups
            where session_exercise_id = suspect.id and s.id is not null offset 0
        )
) as owner
from suspect
