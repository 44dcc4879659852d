-- name: accepted
-- By the sweep that has just ended.
select exists (select from scanner.fuses join scanner.cursors using (profile, source, definition) where accepted)

-- name: learned_wait
select max(seconds) from scanner.waits

-- name: make_definitions_new
truncate scanner.fuses

-- name: scatter_drift
update members set post_count = -1 where id % 100 < $1

-- name: written_after_the_sweep
select count(*) from scanner.journal where at >= (select last_finished_at from scanner.cursors)
