-- Each write that the scanner makes to the board, beside the value that was right at that moment.
-- A later sweep would mend a lost increment, so the tables themselves could not show one.
create table ledger.writes (source text, key jsonb, before bigint, after bigint, truth bigint);
create table ledger.rechecks (source text, subject text);

-- These run once the row is written, with a new snapshot. The row is then locked until the commit,
-- so each reply that they see has had its increment, and any other will add its own afterwards.
create function ledger.topic() returns trigger language plpgsql as $$
begin
    insert into ledger.writes
    select 'topics', jsonb_build_object('id', new.id::text), old.replies, new.replies, count(*)
    from board.replies where topic = new.id;
    return null;
end $$;
create trigger ledger after update on board.topics for each row
when (current_setting('scanner.repairing', true) = 'on') execute function ledger.topic();

-- NULL stands for no row.
create function ledger.tally() returns trigger language plpgsql as $$
declare written board.tallies := coalesce(new, old);
begin
    insert into ledger.writes
    select 'tallies', jsonb_build_object('topic', written.topic::text, 'author', written.author::text),
        old.words, new.words, sum(words)
    from board.replies where (topic, author) = (written.topic, written.author);
    return null;
end $$;
create trigger ledger after insert or update or delete on board.tallies for each row
when (current_setting('scanner.repairing', true) = 'on') execute function ledger.tally();

create function ledger.recheck() returns trigger language plpgsql as $$
begin
    insert into ledger.rechecks values (new.source, new.subject);
    return null;
end $$;
create trigger ledger after insert on scanner.rechecks
for each row when (new.state <> 'verifying' and new.source in ('topics', 'tallies')) execute function ledger.recheck();

create view ledger.journalled as
select source collate "default", key,
    coalesce(before ->> 'replies', before ->> 'words')::bigint as before,
    coalesce(after ->> 'replies', after ->> 'words')::bigint as after
from scanner.journal where profile = 'board' and source in ('topics', 'tallies');

create view ledger.write_problems (problem, write) as
with written as (select source, key, before, after from ledger.writes)
select 'lost increment', w::text from ledger.writes w where after is distinct from truth
union all
select 'right row written', w::text from ledger.writes w where before is not distinct from truth
union all
select 'write without a journal entry', w::text
from (table written except all table ledger.journalled) w
union all
select 'journal entry without a write', w::text
from (table ledger.journalled except all table written) w;
