-- A counter that its application updates late, for the careful entry of board.toml.
create table board.photos (id integer primary key, likes integer not null default 1);
create table board.likes (photo integer, fan integer, primary key (photo, fan));
create table board.spare_likes (like board.likes);  -- where they are during a reload
insert into board.photos select generate_series(0, 39);
insert into board.likes select id, 0 from board.photos;

-- Likes or unlikes the photo, and gives the step that its counter is owed.
create function board.toggle(integer) returns integer language sql as $$
    with unliked as (delete from board.likes where (photo, fan) = ($1, 1) returning -1),
    liked as (insert into board.likes select $1, 1 where not exists (table unliked) returning 1)
    table unliked union all table liked
$$;

create function board.empty_likes() returns void language sql as $$
    insert into board.spare_likes table board.likes;
    truncate board.likes
$$;

create function board.fill_likes() returns void language sql as $$
    with moved as (delete from board.spare_likes returning *) insert into board.likes table moved
$$;
