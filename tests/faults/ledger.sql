-- A record of everything that was asked of the scanner and that it promised, written in the same
-- transactions. The scanner overwrites its own rows, so later work would hide a loss there.
create schema ledger;

create table ledger.receipts (owner uuid, key text, job bigint, version bigint);
create table ledger.retries (owner uuid, reason text, key text, after_job bigint);
create table ledger.rollovers (owner uuid);
create table ledger.tokens (id bigint, scope uuid, key text, supersedes boolean);

create function ledger.receipt() returns trigger language plpgsql as $$
begin
    insert into ledger.receipts
    values (new.owner_id::uuid, new.request_key, new.job_id::bigint, new.target_version);
    return null;
end $$;
create trigger ledger after insert or update on scanner.requests
for each row execute function ledger.receipt();

create function ledger.retry() returns trigger language plpgsql as $$
begin
    insert into ledger.retries values (
        new.owner_id::uuid, new.reason, new.request_key,
        nextval(pg_get_serial_sequence('public.stats_jobs', 'id'))
    );
    return null;
end $$;
create trigger ledger after insert or update on scanner.retries
for each row execute function ledger.retry();

-- A token supersedes the one before it only if that one is still under way.
create function ledger.token() returns trigger language plpgsql as $$
begin
    insert into ledger.tokens
    select new.id, new.scope_id::uuid, 'catalog:' || new.token, exists (
        select from (
            select scope_id from scanner.catalog_inbox union all select scope_id from scanner.catalog
        ) open where scope_id is not distinct from new.scope_id
    );
    return new;
end $$;
create trigger ledger before insert on scanner.catalog_inbox
for each row execute function ledger.token();

-- The scanner rightly skips a key that is on the owner's receipt, so such an owner is left alone.
-- Every rollover that is recorded must therefore give exactly one job.
create function ledger.fall_due(who uuid) returns void language sql as $$
    with due as (
        update pr_snapshot_rollover set next_refresh_at = now() - interval '1 minute'
        where user_id = who and next_refresh_at > now() and attempts = 0 and not exists (
            select from scanner.requests where owner_id = who::text and reason = 'rollover'
        )
        returning user_id
    )
    insert into ledger.rollovers select * from due
$$;

create view ledger.owed_tokens as
select scope, key from (
    select *, lead(supersedes, 1, false) over (partition by scope order by id) as superseded
    from ledger.tokens
) t where not superseded;

create view ledger.backlog as
select (select count(*) from scanner.catalog_inbox) + (select count(*) from scanner.catalog)
    + (select count(*) from scanner.retries) + (select count(*) from scanner.rechecks)
    + (select count(*) from pr_snapshot_rollover where next_refresh_at <= now() or attempts > 0)
    + (select count(*) from stats_jobs where status <> 'done') as waiting;

-- Midnight makes everyone due once more, so a run that crosses it may have one rollover to spare.
create table ledger.began as select current_date as day;

create view ledger.problems (problem, owner, key) as
with jobs as (
    select user_id as owner, request_key as key, id as job, target_version as version, reason
    from stats_jobs where request_key is not null
), rollovers as (
    select id as owner,
        (select count(*) from jobs where owner = u.id and reason = 'rollover')
            - (select count(*) from ledger.rollovers where owner = u.id) as extra
    from auth.users u
)
select 'receipt without a job', owner, key
from (table ledger.receipts except select owner, key, job, version from jobs) lost
union all
select 'job without a receipt', owner, key
from (select owner, key, job, version from jobs except table ledger.receipts) stray
union all
select 'doubled key', owner, key from jobs where reason <> 'rollover'
group by owner, key having count(*) > 1
union all
select 'lost rollover', owner, null from rollovers where extra < 0
union all
select 'doubled rollover', owner, null from rollovers
where extra > (select current_date - day from ledger.began)
union all
-- A newer key may replace a retry's. A drift retry may be covered by any job that is queued.
select 'lost retry', owner, key from ledger.retries r
where reason <> 'drift' and not exists (
    select from jobs j where (j.owner, j.reason) = (r.owner, r.reason) and j.job > r.after_job
)
union all
select 'lost token', owner, key from (
    select u.id as owner, t.key
    from ledger.owed_tokens t join auth.users u on u.id = coalesce(t.scope, u.id)
    except select owner, key from jobs
    except select owner, key from ledger.retries
) missed;
