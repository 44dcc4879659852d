-- The watched entry is never swept, so a change that watching loses leaves its poll wrong for good.
update scanner.cursors set last_started_at = now(), last_finished_at = now(), vouches = true
where source = 'polls';

create table ledger.ballots (kind text);

create view ledger.watch_problems (problem, detail) as
select 'watched drift', p::text from board.polls p
where votes <> (select count(*) from board.votes where poll = id)
union all
select 'left in the inbox', i::text from scanner.inbox i
union all
select 'swept, not watched', c::text from scanner.cursors c where source = 'polls' and calls > 0;

create view ledger.watch_backlog as
select count(*) from ledger.watch_problems where problem <> 'swept, not watched';
