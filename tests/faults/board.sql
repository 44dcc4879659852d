-- An application that keeps its counters by increments, for the declared entries of board.toml.
create schema board;

create table board.topics (id integer primary key, replies integer not null default 0);
create table board.replies (topic integer not null, author integer not null, words integer not null);
create index on board.replies (topic, author);
create table board.tallies (
    topic integer, author integer, words bigint not null,
    made_at timestamptz not null default clock_timestamp(),
    primary key (topic, author)
);
insert into board.topics select generate_series(0, 11);

create function board.reply(integer, integer, integer) returns void language sql as $$
    insert into board.replies values ($1, $2, $3);
    update board.topics set replies = replies + 1 where id = $1;
    insert into board.tallies as t values ($1, $2, $3)
    on conflict (topic, author) do update set words = t.words + excluded.words
$$;

-- A missing row cannot be locked. If the application made one and the damage deleted it, both within
-- one statement of the scanner's, no scanner could know. So only a row that has aged is deleted.
create function board.damage(text, integer, integer) returns void language sql as $$
    update board.topics set replies = replies + 1000 where $1 = 'count' and id = $2;
    update board.tallies set words = words + 1000 where $1 = 'words' and (topic, author) = ($2, $3);
    delete from board.tallies where $1 = 'missing' and (topic, author) = ($2, $3)
        and made_at < clock_timestamp() - interval '1s';
    insert into board.tallies select $2, -1 - $3, 1000 where $1 = 'extra' on conflict do nothing
$$;

create view board.drift as
select id as topic, null::integer as author from board.topics
where replies <> (select count(*) from board.replies where topic = id)
union all
select topic, author from board.tallies stored
full join (select topic, author, sum(words) as words from board.replies group by 1, 2) expected
    using (topic, author)
where stored.words is distinct from expected.words;
