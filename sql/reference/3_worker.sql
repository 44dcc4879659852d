-- The worker: claim, compute, publish.

-- Sets to rollups, to daily stats, to a new generation of the personal-record snapshot.
create function publish_stats(who uuid) returns void language plpgsql as $$
declare
    moment timestamptz := clock_timestamp();
    fresh bigint;
begin
    perform initialize_user_stats(who);

    delete from user_exercise_session_rollups where user_id = who;
    insert into user_exercise_session_rollups
    select p.id, who, p.exercise_id, s.performed_on, totals.sets,
        totals.lifted * (select load_factor from exercise where id = p.exercise_id),
        totals.best, moment
    from session s,
        lateral (select * from session_exercise_part where session_id = s.id offset 0) p,
        lateral (
            select count(*), coalesce(sum(reps * weight), 0), coalesce(max(weight), 0)
            from session_set where part_id = p.id
        ) totals (sets, lifted, best)
    where s.user_id = who and s.status = 'completed';

    delete from user_daily_training_stats where user_id = who;
    insert into user_daily_training_stats
    select who, day, sum(set_count), sum(volume), moment
    from (
        select day, set_count, volume from user_exercise_session_rollups where user_id = who
        union all
        select performed_on, 0, 0 from session where user_id = who and status = 'completed'
    ) days
    group by day;

    update user_stats_state set applied_generation = 1 + greatest(
        applied_generation,
        (select max(generation) from pr_snapshot_headers where user_id = who),
        (select max(generation) from pr_snapshot_summaries where user_id = who)
    )
    where user_id = who returning applied_generation into fresh;

    for anchor in -1..1 loop
        with summaries as (
            insert into pr_snapshot_summaries
            select who, fresh, current_date + anchor, exercise_id, max(best_weight),
                coalesce(sum(volume) filter (where day > current_date + anchor - 28), 0)
            from user_exercise_session_rollups where user_id = who and day <= current_date + anchor
            group by exercise_id order by exercise_id limit 128
            returning 1
        )
        insert into pr_snapshot_headers
        select who, fresh, current_date + anchor, count(*) from summaries;
    end loop;

    -- The previous generation stays as it is, for readers who are still on it.
    delete from pr_snapshot_headers where user_id = who and generation < fresh - 1;
    delete from pr_snapshot_summaries where user_id = who and generation < fresh - 1;
    update pr_snapshot_rollover set snapshot_generation = fresh, last_success_at = moment
    where user_id = who;
end $$;

-- Starts all of one user's open jobs as one. Gives no row if there is nothing to start.
create function claim_stats_jobs(out who uuid, out token uuid, out time_limit interval)
returns setof record language plpgsql as $$
declare
    settings stats_projection_worker_settings;
    active uuid[];
begin
    -- Claims run one at a time, so that the cap on active jobs holds.
    perform pg_advisory_xact_lock(hashtext('stats claim'), 0);
    select * into settings from stats_projection_worker_settings;
    active := array(
        select distinct user_id from stats_jobs where status = 'running' and lease_until > now()
    );
    if cardinality(active) >= settings.max_active_jobs then
        return;
    end if;
    who := coalesce(
        (select user_id from stats_jobs
         where status = 'running' and user_id <> all (active) limit 1),
        (select user_id from stats_jobs
         where status = 'queued' and user_id <> all (active) order by id limit 1)
    );
    if who is not null then
        token := gen_random_uuid();
        time_limit := settings.time_limit;
        update stats_jobs set status = 'running', lease = token, lease_until = now() + settings.lease
        where user_id = who and status <> 'done';
        return next;
    end if;
end $$;

-- Publishes nothing if the lease has passed to another worker.
create function finish_stats_jobs(who uuid, token uuid) returns boolean language plpgsql as $$
begin
    perform pg_advisory_xact_lock(user_write_lock_key(who));
    update stats_jobs set status = 'done'
    where user_id = who and status <> 'done' and lease = token;
    if not found then
        return false;
    end if;
    perform publish_stats(who);
    return true;
end $$;
