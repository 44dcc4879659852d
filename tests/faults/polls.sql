-- A counter that its application often gets wrong, for the watched entry of board.toml.
create table board.polls (id integer primary key, votes integer not null default 0);
create table board.votes (poll integer not null);
create index on board.votes (poll);

create function board.vote(kind text, integer) returns void language sql as $$
    delete from board.votes where kind = 'withdrawn' and poll = $2;
    insert into board.votes select $2 where kind <> 'withdrawn';
    update board.polls set votes = votes + case kind when 'sound' then 1 else 2 end
    where kind in ('sound', 'counted twice') and id = $2
$$;
