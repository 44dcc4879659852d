-- The steps that the application has yet to add to a counter. One that a crash cuts off stays here.
create table ledger.owed (
    id bigint generated always as identity, photo integer, step integer,
    at timestamptz default clock_timestamp()
);
create table ledger.paid (took interval);
-- Every other change to a counter. Once each has been taken back, they add up to what is owed.
create table ledger.adjustments (photo integer, amount integer, kind text);
create table ledger.reloads (kind text, ended_at timestamptz default clock_timestamp());
create table ledger.resumes ();

-- The `settle` of the entry.
create function ledger.wait() returns interval language sql as $$ select interval '1s' $$;

create function ledger.toggle(integer) returns bigint language sql as $$
    insert into ledger.owed (photo, step) values ($1, board.toggle($1)) returning id
$$;

create function ledger.pay(bigint) returns void language sql as $$
    with due as (delete from ledger.owed where id = $1 returning *), counted as (
        update board.photos p set likes = likes + step from due where p.id = photo returning at
    )
    insert into ledger.paid select clock_timestamp() - at from counted
$$;

create function ledger.plant(integer) returns void language sql as $$
    update board.photos set likes = likes + 1000 where id = $1;
    insert into ledger.adjustments values ($1, 1000, 'planted')
$$;

-- A write must take back all earlier adjustments, and may stand in only for steps that are overdue.
-- Those are the oldest few: the latest may have been stamped, and not yet committed, when it looked.
-- The row is locked by now, so no step is paid and nothing is planted meanwhile.
create function ledger.photo() returns trigger language plpgsql as $$
declare
    amount integer := new.likes - old.likes;
    earlier integer := (select coalesce(sum(a.amount), 0) from ledger.adjustments a where photo = new.id);
    overdue bigint[] := array(
        select sum(step) over (order by id) from ledger.owed
        where photo = new.id and at <= clock_timestamp() - ledger.wait()
    );
begin
    insert into ledger.adjustments values (new.id, amount, case
        when amount = 0 then 'wrong'
        when earlier + amount = 0 then 'mended'
        when earlier + amount = any (overdue) then 'overdue'
        else 'wrong'
    end);
    return null;
end $$;
create trigger ledger after update on board.photos for each row
when (current_setting('scanner.repairing', true) = 'on') execute function ledger.photo();

create view ledger.photo_drift as
select * from board.photos where likes <> (select count(*) from board.likes where photo = id);

create view ledger.careful_problems (problem, detail) as
select 'write beside the application', a::text from ledger.adjustments a where kind = 'wrong'
union all
select 'careful drift', p::text from ledger.photo_drift p;

create view ledger.blown as select from scanner.pauses where source = 'photos';

-- Two reloads that each meet one of a finding's looks pass for one drift, so they are kept apart.
create view ledger.may_reload as
select not exists (table ledger.blown) and not exists (
    select from scanner.rechecks
    where source = 'photos' and seen_at <= (select max(ended_at) from ledger.reloads where kind = 'in two steps')
);
