-- A part of a completed session has no rollup.
--
-- Both tables have the same key, so the page is laid beside the rollup keys in its range. That
-- reads two indexes in order and no table. A FULL JOIN cannot become a nested loop.
-- `scanner_bounds` works even where the application has a table with the shorter name.
with beside as (
    select session_exercise_id as id from public.user_exercise_session_rollups
    where session_exercise_id
        between (select first from scanner_bounds) and (select last from scanner_bounds)
    order by session_exercise_id limit (select row_count from scanner_bounds)
), suspect as materialized (
    select p.id from page p full join beside r on r.id = p.id where r.id is null
)
-- The limit cuts short a range that is full of other rollups, such as orphans or those that a
-- `where` leaves out. So each suspect is looked up. A draft's owner is NULL.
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
