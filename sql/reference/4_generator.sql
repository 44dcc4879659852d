-- Seeded data, and damage to it. The same seed gives the same ids, sets and weights.

create function seeded_id(variadic parts text[]) returns uuid
language sql immutable return md5(array_to_string(parts, '/'))::uuid;

-- A whole number from 0 to sides - 1.
create function dice(id uuid, throw integer, sides integer) returns integer
language sql immutable return abs(uuid_hash_extended(id, throw) % sides);

insert into exercise (id, name)
select seeded_id('exercise', n::text), 'Exercise ' || n from generate_series(0, 11) n;

-- Healthy users, who train five days a week: three exercises a session, four sets an exercise.
-- Each has one personal exercise, and one session in twenty is a draft.
create function generate_users(seed text, how_many integer, sessions integer)
returns setof uuid language plpgsql as $$
declare
    who uuid;
begin
    for n in 1..how_many loop
        who := seeded_id(seed, n::text);
        insert into auth.users values (who);
        insert into exercise (id, user_id, name) values (seeded_id(who::text), who, 'My own');
        with new_sessions as (
            insert into session (id, user_id, status, performed_on)
            select seeded_id(who::text, k::text), who,
                case when k % 20 = 0 then 'draft' else 'completed' end, current_date - k * 7 / 5
            from generate_series(1, sessions) k
            returning id
        ), new_parts as (
            insert into session_exercise_part (id, session_id, exercise_id)
            select seeded_id(s.id::text, k::text), s.id,
                case k when 3 then seeded_id(who::text)
                else seeded_id('exercise', dice(s.id, k, 12)::text) end
            from new_sessions s, generate_series(1, 3) k
            returning id
        )
        insert into session_set (part_id, position, reps, weight)
        select p.id, k, 3 + dice(p.id, k, 10), 20 + 2.5 * dice(p.id, -k, 40)
        from new_parts p, generate_series(1, 4) k;
        perform publish_stats(who);
        return next who;
    end loop;
end $$;

create type damage as enum (
    'missing_day', 'missing_rollup', 'stale_stats', 'no_stats', 'missing_bootstrap',
    'missing_rollover', 'missing_header', 'wrong_count', 'oversized_header'
);

create function inflict(kind damage, who uuid) returns void language plpgsql as $$
declare
    applied bigint;
    anchor date;
begin
    perform pg_advisory_xact_lock(user_write_lock_key(who));
    applied := (select applied_generation from user_stats_state where user_id = who);
    anchor := (select min(anchor_date) from pr_snapshot_headers
               where (user_id, generation) = (who, applied));
    case kind
    when 'missing_day' then
        delete from user_daily_training_stats where user_id = who
            and day = (select min(day) from user_daily_training_stats where user_id = who);
    when 'missing_rollup' then
        delete from user_exercise_session_rollups where session_exercise_id = (
            select session_exercise_id from user_exercise_session_rollups where user_id = who
            order by day, session_exercise_id limit 1
        );
    when 'stale_stats' then
        update user_daily_training_stats
        set volume = volume / 2, updated_at = updated_at - interval '1 day' where user_id = who;
    when 'no_stats' then
        delete from user_daily_training_stats where user_id = who;
    when 'missing_bootstrap' then
        delete from user_stats_state where user_id = who;
    when 'missing_rollover' then
        delete from pr_snapshot_rollover where user_id = who;
    when 'missing_header' then
        delete from pr_snapshot_headers
        where (user_id, generation, anchor_date) = (who, applied, anchor);
    when 'wrong_count' then
        update pr_snapshot_headers set summary_count = summary_count + 1
        where (user_id, generation, anchor_date) = (who, applied, anchor);
    when 'oversized_header' then
        delete from pr_snapshot_summaries
        where (user_id, generation, anchor_date) = (who, applied, anchor);
        insert into pr_snapshot_summaries
        select who, applied, anchor, seeded_id('extra', n::text), 0, 0
        from generate_series(1, 129) n where anchor is not null;
        update pr_snapshot_headers set summary_count = 129
        where (user_id, generation, anchor_date) = (who, applied, anchor);
    end case;
end $$;
