-- History: any change to a set marks its day dirty, and bumps its session's revision.
create table dirty_dates (user_id uuid, day date, primary key (user_id, day));
create table parameter_seen (file text, value text);

create function set_changed() returns trigger language plpgsql as $$
declare
    parent session;
begin
    select s.* into parent from session s
    where s.id = (select session_id from session_exercise_part where id = new.part_id);
    insert into dirty_dates values (parent.user_id, parent.performed_on) on conflict do nothing;
    if current_setting('lift_guild.suppress_session_revision', true) is distinct from 'on' then
        update session set revision = revision + 1 where id = parent.id;
    end if;
    return null;
end $$;
create trigger set_changed after insert or update on session_set
for each row execute function set_changed();

create function lifted(part uuid) returns numeric language sql stable as $$
    select sum(reps * weight) from session_set where part_id = part
$$;
