-- name: take_turn
-- One daemon at a time notes a profile's changes and writes its message. The others pass.
select pg_try_advisory_xact_lock(hashtext('scanner.notices'), hashtext(:profile)) as ours,
    now(), current_database()::text as database

-- name: of_profile
-- A profile's own rows, and its tenants'.
split_part(profile, '@', 1) = :profile

-- name: noted
select profile, source, condition, changed_at from scanner.notices where {of_profile}

-- name: note
-- A source with no cursor has just been renamed or forgotten.
insert into scanner.notices as n (profile, source, condition, advice, untold_since, untold_troubles)
select profile, source, q.condition, q.advice, case when q.news then now() end, q.trouble::integer
from json_to_recordset(:changes::text::json)
    q (profile text, source text, condition text, advice text[], news boolean, trouble boolean)
join scanner.cursors using (profile, source)
on conflict (profile, source) do update set
    condition = excluded.condition, changed_at = now(),
    advice = case when cardinality(excluded.advice) > 0 then excluded.advice else n.advice end,
    untold_since = coalesce(n.untold_since, excluded.untold_since),
    untold_troubles = n.untold_troubles + excluded.untold_troubles

-- name: take_news
-- All that is untold, once the first of it has waited and the last message is old enough.
-- A time in the future, left by a clock that was set back, holds nothing up.
with news as (
    select profile, source, untold_troubles from scanner.notices
    where {of_profile} and untold_since is not null and (
        select bool_or(untold_since <= now() - make_interval(secs => :gather) or untold_since > now() + interval '1 minute')
            and bool_or(told_at between now() - make_interval(secs => :every) and now() + interval '1 minute') is not true
        from scanner.notices where {of_profile}
    )
)
update scanner.notices n set untold_since = null, untold_troubles = 0, told_at = now()
from news where (n.profile, n.source) = (news.profile, news.source)
returning n.profile, n.source, n.condition, n.advice, news.untold_troubles, n.changed_at

-- name: enqueue
insert into scanner.notice_outbox (profile, owner_id, payload)
select :profile, service, :payload::text::jsonb from unnest(:services::text[]) service

-- name: first_in_line
-- Only a profile's oldest message may go, or "right again" could arrive before "wrong".
select id, in_doubt from scanner.notice_outbox
where next_attempt_at <= now() and id in (
    select min(id) from scanner.notice_outbox
    where owner_id = :service and profile = any (:profiles::text[]) group by profile
)
order by next_attempt_at limit 1 for update skip locked

-- name: hurry
update scanner.notice_outbox set next_attempt_at = now()
where id = any (array(
    select id from scanner.notice_outbox
    where owner_id = :service and profile = any (:profiles::text[]) and lease is null and next_attempt_at > now()
    for update skip locked
))

-- name: drop
with dropped as (
    delete from scanner.notice_outbox
    where profile = any (:profiles::text[]) and lower(owner_id) = lower(:service) returning id
)
select count(*) from dropped
