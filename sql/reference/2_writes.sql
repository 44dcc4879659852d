-- The application's write path. It takes a user's write lock before their queue lock.

create function user_write_lock_key(who uuid) returns bigint
language sql immutable return uuid_hash_extended(who, 1);

create function stats_queue_lock_key(who uuid) returns bigint
language sql immutable return uuid_hash_extended(who, 2);

-- Gives a new account generation 0: three headers with nothing under them.
create function initialize_user_stats(who uuid) returns void language sql as $$
    with started as (
        insert into user_stats_state (user_id) values (who) on conflict do nothing returning 1
    )
    insert into pr_snapshot_headers
    select who, 0, current_date + shift, 0 from started, generate_series(-1, 1) shift
    on conflict do nothing;

    insert into pr_snapshot_rollover (user_id, next_refresh_at)
    values (who, date_trunc('day', now(), 'UTC') + interval '24 hours')
    on conflict do nothing;
$$;

create function enqueue_stats_job(
    who uuid, scope text, reason text, request_key text default null, metadata jsonb default '{}',
    out job_id bigint, out target_version bigint
) language plpgsql as $$
begin
    perform pg_advisory_xact_lock(stats_queue_lock_key(who));
    update user_stats_state set requested_version = requested_version + 1 where user_id = who
    returning requested_version into target_version;
    insert into stats_jobs (user_id, scope, target_version, reason, request_key, metadata)
    values (who, scope, target_version, reason, request_key, metadata)
    returning id into job_id;
end $$;

create function sign_up(who uuid) returns void language sql as $$
    insert into auth.users values (who);
    select initialize_user_stats(who);
$$;

create function save_session(who uuid, day date, exercise uuid, reps integer, weight numeric)
returns uuid language plpgsql as $$
declare
    saved uuid := gen_random_uuid();
    part uuid := gen_random_uuid();
begin
    perform pg_advisory_xact_lock(user_write_lock_key(who));
    perform initialize_user_stats(who);
    insert into session (id, user_id, status, performed_on) values (saved, who, 'completed', day);
    insert into session_exercise_part (id, session_id, exercise_id) values (part, saved, exercise);
    insert into session_set (part_id, position, reps, weight) values (part, 1, reps, weight);
    perform enqueue_stats_job(who, 'full', 'save');
    return saved;
end $$;

create function log_catalog_change() returns trigger language plpgsql as $$
begin
    insert into exercise_catalog_changes (exercise_id, user_id) values (new.id, new.user_id);
    return null;
end $$;

create trigger log_catalog_change after update of load_factor on exercise
for each row execute function log_catalog_change();
