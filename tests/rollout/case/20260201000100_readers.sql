create or replace function lifted(part uuid) returns numeric language sql stable as $$
    select sum(coalesce(volume, reps * weight)) from session_set where part_id = part
$$;
insert into parameter_seen
values ('readers', current_setting('lift_guild.suppress_session_revision', true));
-- A test that holds this lock stops the file here.
select pg_advisory_xact_lock(7);
