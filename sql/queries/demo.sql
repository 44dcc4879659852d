-- What the demo, the reference worker and the recomputation ask of the reference application.

-- name: generate
select generate_users(:seed, :users, :sessions)

-- name: kinds_of_damage
select enum_range(null::damage)::text[]

-- name: inflict
-- Damages one user's derived data in the named way.
select inflict(:kind::text::damage, :who)

-- name: hold_write_lock
select pg_advisory_xact_lock(user_write_lock_key(:who))

-- name: change_catalog
update exercise set load_factor = load_factor * 1.25 where id = seeded_id('exercise', '0')

-- name: fall_due
-- Makes these users' rollover due, as if their midnight had passed.
update pr_snapshot_rollover set next_refresh_at = now() - interval '1 minute'
where user_id = any (:users)

-- name: drift_albums
-- Leaves one album's count too low, and another's NULL.
with uncounted as (insert into photos (album_id) values (7))
update albums set photo_count = null where id = 42

-- name: name_application
select set_config('application_name', 'web', false)

-- name: upload_photo
with photo as (insert into photos (album_id) values (:album))
update albums set photo_count = photo_count + 1 where id = :album

-- name: merge_albums
-- The demo's bug, which moves photos and forgets the counts.
update photos set album_id = 1 where album_id between 2 and 12 /* controller=albums, action=merge */

-- name: wrong_albums
select count(*) from albums
where photo_count is distinct from (select count(*) from photos where album_id = albums.id)

-- name: jobs
select reason, count(*) filter (where status <> 'done') as open,
    count(*) filter (where status = 'done') as done
from stats_jobs group by reason order by reason

-- name: claim
select * from claim_stats_jobs()

-- name: limit_time
select set_config('statement_timeout', (extract(epoch from :limit::interval) * 1000)::int::text, true)

-- name: finish
select finish_stats_jobs(:who, :token)

-- name: written
-- What users have entered, from which their statistics are computed again in Python.
select s.user_id, s.performed_on, p.id as part, p.exercise_id, e.load_factor, x.reps, x.weight
from session s
left join session_exercise_part p on p.session_id = s.id
left join exercise e on e.id = p.exercise_id
left join session_set x on x.part_id = p.id
where s.status = 'completed'

-- name: states
-- This and the rest read the stored statistics, to compare them with that.
select u.id, s.applied_generation, r.snapshot_generation from auth.users u
left join user_stats_state s on s.user_id = u.id
left join pr_snapshot_rollover r on r.user_id = u.id

-- name: rollups
select user_id, session_exercise_id, exercise_id, day, set_count, volume, best_weight
from user_exercise_session_rollups

-- name: days
select user_id, day, set_count, volume from user_daily_training_stats

-- name: headers
select user_id, anchor_date, summary_count
from pr_snapshot_headers join user_stats_state using (user_id)
where generation = applied_generation

-- name: summaries
select user_id, anchor_date, exercise_id, best_weight, recent_volume
from pr_snapshot_summaries join user_stats_state using (user_id)
where generation = applied_generation
