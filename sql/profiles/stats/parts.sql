-- A part of a completed session has no rollup. A draft's owner comes out NULL, and is ignored.
select (
    select s.user_id from public.session s where s.id = p.session_id and s.status = 'completed'
) as owner
from page p
where not exists (
    select from public.user_exercise_session_rollups r where r.session_exercise_id = p.id offset 0
)
