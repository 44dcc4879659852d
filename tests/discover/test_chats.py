"""What chats have: ids beyond a float's precision, threads, members and marks of what was read."""

import pytest

from tests.discover.steps import by_name, equal

LARGE = 2**62


def chat(first=0):
    """Rooms belong to teams, and a post's writer is a member of its team."""
    return f"""
        create table teams (id bigint primary key);
        create table users (id integer primary key);
        create table members (
            team_id bigint references teams, user_id integer references users,
            primary key (team_id, user_id)
        );
        create table rooms (id integer primary key, team_id bigint not null references teams);
        create table posts (
            id integer primary key, room_id integer not null references rooms,
            team_id bigint not null references teams, user_id integer references users,
            foreign key (team_id, user_id) references members
        );
        insert into teams select {first} + generate_series(1, 30);
        insert into users select generate_series(1, 200);
        insert into members select t.id, u.id from teams t, users u
        where abs(hashtext(t.id - {first} || '/' || u.id)) % 12 = 0;
        insert into rooms select n, {first} + 1 + n % 30 from generate_series(1, 120) n;
        insert into posts
        select row_number() over (order by md5(r.id || '/' || user_id)), r.id, team_id, user_id
        from rooms r join members using (team_id)
        where abs(hashtext(r.id || '.' || user_id)) % 2 = 0;
        create index on members (user_id); create index on rooms (team_id);
        create index on posts (room_id); create index on posts (user_id);
        create index on posts (team_id);
    """


THREADS = """
    alter table posts add reply_to integer references posts, add root_id integer references posts,
        add quoted_id integer references posts;
    update posts p set reply_to = (select min(id) from posts where room_id = p.room_id),
        quoted_id = case when id % 3 = 0 then 1 + abs(hashint4(id)) % 900 end
    where id % 4 = 0;
    update posts set root_id = coalesce(reply_to, id), reply_to = nullif(reply_to, id);
    create index on posts (reply_to); create index on posts (root_id);
    create index on posts (quoted_id);
"""


async def claims(db, scanner, *sql):
    await db.execute(";".join([*sql, "analyze"]))
    return by_name(await scanner("discover", "--json"))


@pytest.mark.parametrize("first", [0, LARGE])
async def test_a_teams_id_is_copied_however_large_and_is_no_persons(db, scanner, first):
    claim = (await claims(db, scanner, chat(first)))["public.posts.team_id"]
    assert "from public.rooms" in claim["formula"] and claim["doubts"] == [], claim


async def test_a_large_id_that_is_off_by_one_differs(db, scanner):
    found = await claims(
        db,
        scanner,
        f"""create table files (id integer primary key, upload_id bigint, data jsonb);
        insert into files select n, upload + (n % 100 = 0)::integer,
            jsonb_build_object('upload_id', upload)
        from generate_series(1, 200) n, lateral (select {LARGE} + 4096 * n * n as upload) drawn""",
    )
    assert found["public.files.upload_id"]["differed"] == 2


async def test_the_different_ids_in_a_table_of_pairs_are_no_other_reading(db, scanner):
    found = await claims(
        db,
        scanner,
        chat(),
        "alter table users add team_count integer",
        "update users set team_count = (select count(*) from members where user_id = users.id)",
    )
    assert found["public.users.team_count"]["doubts"] == []


async def test_a_row_that_is_its_own_root_shows_no_copy(db, scanner):
    found = await claims(
        db,
        scanner,
        """create table notes (id integer primary key, root_id int references notes, file_id int);
        insert into notes select n, case when n % 4 = 0 then n - 1 else n end, abs(hashint4(n))
        from generate_series(1, 4000) n""",
    )
    assert not found


async def test_the_post_before_among_many_other_ways(db, scanner):
    before = "select max(id) from posts p where p.room_id = posts.room_id and p.id < posts.id"
    found = await claims(
        db,
        scanner,
        chat(),
        THREADS,
        "alter table posts add prev_id integer references posts",
        f"update posts set prev_id = ({before})",
    )
    assert await equal(db, found["public.posts.prev_id"], before)


async def test_unread_posts_are_counted_with_no_needless_join(db, scanner):
    found = await claims(
        db,
        scanner,
        chat(),
        THREADS,
        *(
            f"""create table {name} (
                post_id integer references posts, user_id integer, team_id bigint,
                foreign key (team_id, user_id) references members
            );
            insert into {name} select id, user_id, team_id from posts where id % {step} = 0"""
            for step, name in enumerate(("likes", "stars", "flags", "edits", "shares", "pins"), 2)
        ),
        "alter table posts rename user_id to author_id",
        """create table marks (
            user_id integer references users, room_id integer references rooms,
            last_read_id integer references posts, unread_count integer,
            primary key (user_id, room_id)
        );
        insert into marks select user_id, r.id, (
            select id from posts where room_id = r.id order by md5(id || '/' || m.user_id) limit 1
        ) from rooms r join members m using (team_id);
        update marks set unread_count = (
            select count(*) from posts where room_id = marks.room_id and id > last_read_id
        )""",
    )
    claim = found["public.marks.unread_count"]
    assert "join" not in claim["formula"] and await equal(db, claim, "unread_count"), claim
