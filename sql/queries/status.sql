-- name: profiles
-- The status of each wanted binding, as a line of JSON.
select ({profile})
from rows from (
    jsonb_to_recordset(:wanted::jsonb) as (name text, sources text[], definitions text[], watched text[], pins text[])
) with ordinality wanted
order by ordinality

-- name: profile
-- A declared row whose write failed is retried by a recheck, and counts as a retry here.
with rechecks as not materialized (
    select * from scanner.rechecks where profile = :profile and source = any (:sources::text[])
), retries as not materialized (
    select owner_id, reason, null as source, attempts, alone, last_error, next_attempt_at, created_at
    from scanner.retries where profile = :profile
    union all
    select subject, 'recheck', source, attempts, false, last_error, due_at, created_at
    from rechecks where attempts > 0 and state <> 'verifying'
), retried as materialized (
    -- A request that names no source may be for any.
    select metadata ->> 'source' as source, count(*) from scanner.retries where profile = :profile group by 1
), reported as not materialized (
    select source, owner_id from scanner.cursors c join scanner.marks m using (profile, source)
    where profile = :profile and m.reported and m.sweep >= c.sweep - 1
    union all
    select source, subject from rechecks where state = 'restless'
)
select json_build_object(
    'profile', :profile::text,
    'paused', p.profile is not null,
    'pause_reason', p.reason,
    'problems', array_remove(array['refused: ' || scanner.other_table(:profile, :pins::text[])], null),
    'read_only', pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean,
    'sources', array(
        select to_jsonb(c) - 'reads' || jsonb_build_object(
            'paused', sp.profile is not null,
            'pause_reason', sp.reason,
            'fuse_blown', sp.profile is not null and (c.fused_sweep is not distinct from c.sweep or exists (
                select from scanner.fuses f
                where (f.profile, f.source) = (c.profile, c.source) and blown_at is not null and resumed_at is null
            )),
            'skipped_count', (
                select count(*) from scanner.skipped s
                where (s.profile, s.source) = (c.profile, c.source) and s.sweep >= c.sweep - 1
            ),
            'skipped', array(
                select to_jsonb(r) from (
                    select left(row_key, 200) as row_key, last_error from scanner.skipped s
                    where (s.profile, s.source) = (c.profile, c.source) and s.sweep >= c.sweep - 1
                    order by s.sweep desc limit :listed
                ) r
            ),
            'last_sweep_findings', c.last_findings,
            'sweep_age_seconds', case when c.watermark_id is not null
                then greatest(extract(epoch from now() - c.sweep_started_at), 0) end,
            'sweep_idle_seconds', case when c.watermark_id is not null
                then greatest(extract(epoch from now() - c.advanced_at), 0) end,
            'reported_count', (select count(*) from reported r where r.source = c.source),
            'reported', array(
                select left(owner_id, 200) from reported r where r.source = c.source limit :listed
            ),
            'coverage_age_seconds', case when c.last_started_at <= clock_timestamp()
                then greatest(extract(epoch from now() - c.last_started_at), 0) end
        ) || ({healing}) || ({known})
        from scanner.cursors c
        left join scanner.pauses sp on sp.profile = c.profile and sp.source = c.source
        where c.profile = :profile and c.source = any (:sources::text[])
        order by array_position(:sources::text[], c.source)
    ),
    'retries', (
        select json_build_object(
            'count', count(*),
            'slow', count(distinct owner_id) filter (where alone),
            'due', count(*) filter (where next_attempt_at <= now()),
            'oldest_age_seconds', greatest(extract(epoch from now() - min(created_at)), 0),
            'oldest', array(
                select to_json(r) from (
                    select owner_id as owner, reason, source, attempts, last_error, next_attempt_at
                    from retries
                    order by created_at, owner_id limit :listed
                ) r
            )
        )
        from retries
    ),
    'rechecks', (
        select json_build_object(
            'due', count(*) filter (where due_at <= now()),
            'settling', count(*) filter (where attempts = 0 and state in ('settling', 'restless', 'waiting'))
        )
        from rechecks
    ),
    'stuck', (
        with stuck as not materialized (
            select m.owner_id as owner, m.source, m.streak as sweeps
            from scanner.cursors c join scanner.marks m using (profile, source)
            where profile = :profile and source = any (:sources::text[])
                and m.streak >= 3 and m.sweep >= c.sweep - 1
        )
        select json_build_object(
            'count', (select count(*) from (select distinct owner from stuck) owners),
            'some', array(select to_json(s) from stuck s limit :listed)
        )
    ),
    'pruned', coalesce((select pruned from scanner.pruning where profile = :profile), 0),
    'outbox_oldest_age_seconds', coalesce((
        select greatest(extract(epoch from now() - created_at), 0) from scanner.outbox
        where profile = :profile order by created_at limit 1
    ), 0),
    'notices', array(
        select json_build_object(
            'service', owner_id, 'waiting', count(*), 'attempts', max(attempts), 'last_error', max(last_error),
            'oldest_age_seconds', greatest(extract(epoch from now() - min(created_at)), 0)
        ) from scanner.notice_outbox where profile = :profile group by owner_id order by owner_id
    ),
    'outbox', json_build_object(
        'jobs', (select count(*) from scanner.outbox where profile = :profile),
        'stopped', (select reason from scanner.pauses where profile = :profile and source = '(relay)'),
        'failing', (select count(*) from scanner.outbox where profile = :profile and attempts > 0),
        'some', array(
            select json_build_object('owner', left(owner_id, 200), 'attempts', attempts, 'last_error', last_error)
            from scanner.outbox where profile = :profile and attempts > 0 order by id limit :listed
        )
    ),
    'catalog', (
        select json_build_object(
            'pending_scopes',
                count(*) + (select count(*) from scanner.catalog_inbox where profile = :profile),
            'last_error', max(last_error)
        )
        from scanner.catalog where profile = :profile
    )
)::text
from (select) one
left join scanner.pauses p on p.profile = :profile and p.source = ''

-- name: healing
-- More about the source `c`. "The last day" is the present hour and the 24 before it.
select jsonb_build_object(
    'healed', greatest(sum(healed) - sum(undone), 0),
    'undone', coalesce(sum(undone), 0),
    'unhealed', coalesce(sum(unhealed), 0),
    'unhealed_owners', array(
        select owner from scanner.activity a, unnest(a.unhealed_owners) owner
        where (a.profile, a.source) = (c.profile, c.source) and a.hour > now() - interval '25 hours'
        group by owner order by max(a.hour) desc, owner limit :listed
    ),
    'changes', array(
        select jsonb_build_object(
            'at', at, 'action', action, 'owner', left(owner_id, 200), 'outcome', outcome,
            'key', (select jsonb_object_agg(name, left(text, 200)) from jsonb_each_text(j.key) k (name, text)),
            'columns', array(select jsonb_object_keys(case action when 'update' then after end)),
            'undone', undone_at is not null
        )
        from ({changes}) j order by id desc
    ),
    'causes', array(select to_jsonb(cause) from ({causes} limit 3) cause),
    'watch', case when c.source = any (:watched::text[]) then jsonb_build_object(
        'findings', coalesce(sum(watched), 0),
        'oldest_age_seconds', greatest(extract(epoch from clock_timestamp() - least(
            (
                select (select min(at) from scanner.inbox where feed = w.feed) from scanner.watches w
                where (w.profile, w.source) = (c.profile, c.source)
            ),
            (
                select min(due_at) from rechecks r
                where r.source = c.source and touched_at is not null and attempts = 0
            )
        )), 0),
        'sweep_owed', exists (
            select from scanner.watches w where (w.profile, w.source) = (c.profile, c.source) and (
                missed <> scanner.inbox_missed(feed)
                or sweep_owed_at >= coalesce(c.last_started_at, '-infinity')
            )
        )
    ) end
)
from scanner.activity a
where (a.profile, a.source) = (c.profile, c.source) and hour > now() - interval '25 hours'

-- name: known
-- What the standing of the source `c` is worked out from. Another definition is sweeping if it has
-- moved the cursor lately, and two take turns if one has come back after the other lately.
select jsonb_build_object(
    'verifying', waiting.verifying,
    'never_still', case when waiting.restless = 0 then '{}' else array(
        select left(subject, 200) from rechecks r where r.source = c.source and state = 'restless' limit :listed
    ) end,
    'bounces', case when late.bounced_at > now() - interval '1 day' then late.bounces else 0 end,
    'taking_turns', coalesce(
        c.watermark_id is not null and c.definition <> loaded.definition and c.advanced_at > now() - {left_behind}
        or c.turned_at > now() - interval '5 minutes'
        or c.watermark_id is not null and c.turned_at >= c.sweep_started_at, false),
    'known', to_jsonb(waiting) || to_jsonb(marked) || jsonb_build_object(
        'retries', (select coalesce(sum(count), 0) from retried r where coalesce(r.source = c.source, true)),
        'learned_wait', late.seconds, 'learned_from', late.learned_from,
        'vouched', coalesce(c.vouches and c.definition = loaded.definition, false),
        'past_the_fuse', c.watermark_id is not null and c.fused_sweep is not distinct from c.sweep,
        'doubt', case when {doubts} <> c.doubts_answered then coalesce((
            select reason from scanner.doubts d
            where (d.profile, d.source) = (c.profile, c.source) and d.definition in ('', loaded.definition)
            order by at desc limit 1
        ), 'its state has been merged with that of another name') end
    )
)
from (select (:definitions::text[])[array_position(:sources::text[], c.source)] as definition) loaded, (
    select count(*) filter (where state = 'settling') as settling,
        count(*) filter (where state = 'restless') as restless,
        count(*) filter (where state = 'waiting') as held,
        count(*) filter (where state = 'failed') as failed,
        count(*) filter (where state = 'asked') as asked,
        count(*) filter (where verify_until is not null) as verifying,
        count(*) filter (where attempts > 0 and state in ('asked', 'touched')) as unseen
    from rechecks r where r.source = c.source
) waiting, (
    select count(*) filter (where streak >= 3) as stuck,
        count(*) filter (where repair = 'unhealed') as unhealed,
        count(*) filter (where repair = 'pending') as unproved
    from scanner.marks m where (m.profile, m.source) = (c.profile, c.source) and m.sweep >= c.sweep - 1
) marked
left join scanner.waits late on (late.profile, late.source) = (c.profile, c.source)
