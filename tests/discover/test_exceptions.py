"""Right values that follow a rule for a few rows, and so look like a plain formula with drift."""

import pytest

from tests.discover.steps import by_name, equal, family

BLOG = """
    select setseed(0.2);
    create function rare() returns boolean language sql as 'select random() < 0.02';
    create function upto(n integer) returns integer language sql
    as 'select 1 + floor(random() * n)::integer';
    create table users (id integer primary key, is_banned boolean);
    insert into users select n, n % 50 = 7 from generate_series(1, 1000) n;
    create table posts (id integer primary key, {column} {kind});
    insert into posts select generate_series(1, 400);
    create table comments (
        id serial primary key, post_id integer references posts, user_id integer references users,
        created_at timestamptz, edited_at timestamptz, flags integer, amount numeric(10, 2),
        discounted numeric(10, 2), rating integer, topic text
    );
    insert into comments
    select n, upto(400), upto(1000),
        now() + case when rare() then 9 else -upto(200) end * interval '1 day 1 second',
        case when rare() then now() - random() * interval '1 day' end,
        8 * upto(30) + upto(3) + 4 * rare()::integer,
        case when rare() then -1 else 1 end * upto(9000) / 100.0,
        case when rare() then upto(900) / 100.0 end,
        upto(5), case when rare() then 'spam' else 'topic' || upto(25) end
    from generate_series(1, 1600) n;
    create index on comments (post_id);
    create table old_remarks (id serial primary key, post_id integer references posts);
    insert into old_remarks (post_id) select upto(400) from generate_series(1, 30);
    update posts set {column} = ({formula});
    analyze
"""
ITS = "from comments where post_id = posts.id"
COUNT, TOTAL = ("comment_count", "integer"), ("total_amount", "numeric(12, 2)")
AVERAGE, LAST = ("average_rating", "numeric(4, 2)"), ("last_comment_at", "timestamptz")
RULES = {
    "a limit": (COUNT, f"select least(count(*), 7) {ITS}"),
    "another table": (
        COUNT,
        f"(select count(*) {ITS}) + (select count(*) from old_remarks where post_id = posts.id)",
    ),
    "no sign": (TOTAL, f"select coalesce(sum(abs(amount)), 0) {ITS}"),
    "another amount": (TOTAL, f"select coalesce(sum(coalesce(discounted, amount)), 0) {ITS}"),
    "one of many labels": (AVERAGE, f"select avg(rating) {ITS} and topic <> 'spam'"),
    "moved on by something else": (
        LAST,
        f"select max(created_at) + (posts.id % 45 = 0)::integer * interval '1 hour' {ITS}",
    ),
    "another time": (LAST, f"select max(coalesce(edited_at, created_at)) {ITS}"),
}
FOUND = {
    "a bit": (COUNT, f"select count(*) {ITS} and flags & 4 = 0"),
    "the clock": (COUNT, f"select count(*) {ITS} and created_at <= now()"),
    "a child's parent": (
        AVERAGE,
        f"select avg(rating) {ITS} and not (select is_banned from users where id = user_id)",
    ),
}


async def claim_of(db, scanner, its, formula):
    column, kind = its
    await db.execute(BLOG.format(column=column, kind=kind, formula=formula))
    claim = by_name(await scanner("discover", "--json", "--table", "posts"))[
        f"public.posts.{column}"
    ]
    return claim | {"formula": f"({claim['formula']})::{kind}"}


@pytest.mark.parametrize("rule", RULES)
async def test_a_formula_that_lacks_a_rule_is_not_sure(db, scanner, rule):
    claim = await claim_of(db, scanner, *RULES[rule])
    assert claim["confidence"] == "possible", claim


@pytest.mark.parametrize("rule", FOUND)
async def test_a_rare_condition_is_found(db, scanner, rule):
    claim = await claim_of(db, scanner, *FOUND[rule])
    assert await equal(db, claim, claim["column"]), claim


@pytest.mark.parametrize("rows", ["id % 13 = 0", "id < 30", "id > 370"])
async def test_drift_among_the_same_rows_is_sure_even_if_it_keeps_to_one_age(db, scanner, rows):
    drifted = f"select count(*) + (posts.{rows})::integer * (1 + posts.id % 3) {ITS}"
    claim = await claim_of(db, scanner, COUNT, drifted)
    assert claim["confidence"] == "sure" and claim["differed"] > 20, claim


OTHERS = {
    "total": ("integer", "fee + tax - coalesce((select off from coupons where id = visits.id), 0)"),
    "full_name": (
        "text",
        "case when id % 15 = 0 then 'Mx ' || id else first || ' ' || last end",
    ),
    "normalized_email": ("text", "replace(lower(email), '+tag', '')"),
    "view_count": (
        "integer",
        "(select count(*) from views where visit_id = visits.id) + (id % 9 = 0)::integer * id",
    ),
}


@pytest.mark.parametrize("column", OTHERS)
async def test_other_rules_that_look_like_drift(db, scanner, column):
    kind, formula = OTHERS[column]
    await db.execute(f"""
        create table visits (
            id integer primary key, fee integer, tax integer, first text, last text, email text,
            {column} {kind}
        );
        insert into visits
        select n, abs(hashint4(n)) % 9000, abs(hashint4(-n)) % 700, left(md5(n || 'f'), 7),
            left(md5(n || 'l'), 9),
            upper(left(md5(n || 'e'), 8)) || repeat('+tag', (n % 16 = 0)::integer) || '@example.org'
        from generate_series(1, 400) n;
        create table coupons (id integer primary key references visits, off integer);
        insert into coupons select id, 1 + id % 90 from visits where hashint4(id * 3) % 14 = 0;
        create table views (id serial primary key, visit_id integer references visits);
        insert into views (visit_id)
        select 1 + abs(hashint4(n * 7)) % 400 from generate_series(1, 1200) n;
        update visits set {column} = {formula};
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))[f"public.visits.{column}"]
    assert claim["confidence"] == "possible", claim


async def test_a_count_over_a_subtree_is_no_drifted_count_of_its_root(db, scanner):
    await db.execute("""
        create table albums (id integer primary key, parent_id integer references albums);
        insert into albums select n, case when n > 5 then 1 + abs(hashint4(n)) % (n / 2) end
        from generate_series(1, 80) n;
        create table photos (id serial primary key, album_id integer references albums, file text);
        insert into photos (album_id, file)
        select 1 + abs(hashint4(-n)) % 80, n % 200 from generate_series(1, 600) n;
        alter table albums add photo_count integer;
        update albums set photo_count = (
            with recursive below as (
                select albums.id
                union all select a.id from albums a join below on a.parent_id = below.id
            ) select count(distinct file) from photos where album_id in (table below)
        );
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.albums.photo_count"]
    assert claim["confidence"] == "possible", claim


async def test_a_rule_that_touches_one_row_is_no_drift(db, scanner):
    await db.execute("""
        create table topics (id integer primary key, last_post_id integer);
        insert into topics select generate_series(1, 300);
        create table posts (
            id integer primary key, topic_id integer references topics, hidden boolean not null
        );
        insert into posts select n, 1 + abs(hashint4(n)) % 300 as topic, false
        from generate_series(1, 1500) n;
        update posts set hidden = true where topic_id % 40 = 0 or id = 1499;
        update topics set last_post_id = (
            select max(id) from posts where topic_id = topics.id and (not hidden or id <> 1499)
        );
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.topics.last_post_id"]
    assert claim["differed"] == 1 and "not posts.hidden" in claim["doubts"][0], claim


async def test_an_id_that_it_could_choose_among_other_children_is_not_sure(db, scanner):
    await db.execute("""
        create table tasks (id integer primary key, last_upload_id uuid);
        insert into tasks select generate_series(1, 300);
        create table uploads (id uuid primary key, task_id integer references tasks);
        alter table tasks add foreign key (last_upload_id) references uploads;
        create table notices (
            id integer primary key, task_id integer references tasks,
            upload_id uuid references uploads
        );
        insert into uploads
        select md5(n::text)::uuid, 1 + abs(hashint4(n)) % 300 from generate_series(1, 1500) n;
        insert into notices select n, task_id, id
        from generate_series(1, 1450) n join uploads on id = md5(n::text)::uuid;
        update tasks set last_upload_id = (
            select id from generate_series(1, 1500) n join uploads on id = md5(n::text)::uuid
            where task_id = tasks.id order by n desc limit 1
        );
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.tasks.last_upload_id"]
    assert "among its own public.uploads" in claim["doubts"][0], claim


async def test_a_filtered_sum_that_is_only_ever_too_high_is_not_sure(db, scanner):
    total = f"select coalesce(sum(amount), 0) {ITS} and rating = 3"
    claim = await claim_of(db, scanner, TOTAL, f"({total}) + (id % 37 = 0)::integer * id")
    assert "all too high" in claim["doubts"][0], claim


async def test_what_differs_from_the_row_that_it_was_made_from_is_not_sure(db, scanner):
    await db.execute("""
        create table bookings (id integer primary key, basket_id integer, total_fee integer);
        create table baskets (
            id integer primary key, booking_id integer references bookings, total_fee integer
        );
        insert into bookings
        select n, 3 * n, abs(hashint4(3 * n)) % 9000 + (n % 23 = 0)::integer * hashint4(n) % 99
        from generate_series(1, 200) n;
        insert into baskets
        select n, case when n % 3 = 0 then n / 3 end, abs(hashint4(n)) % 9000
        from generate_series(1, 600) n;
        alter table bookings add foreign key (basket_id) references baskets;
        analyze
    """)
    found = by_name(await scanner("discover", "--json", "--table", "bookings"))
    assert found["public.bookings.total_fee"]["confidence"] == "possible"


async def test_a_rule_is_seen_among_drift(db, scanner):
    await db.execute(f"""{family()}
        alter table members add muted boolean; alter table posts add hidden boolean;
        update members set muted = id % 8 = 0;
        update posts set hidden = member_id % 8 = 0 or abs(hashint4(id * 3)) % 40 = 0;
        update members set post_count =
            (select count(*) from posts where member_id = members.id and (not hidden or muted));
        update members set post_count = post_count + 2 * (id % 2) - 1
        where abs(hashint4(id * 5)) % 9 = 0;
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.post_count"]
    assert claim["confidence"] == "possible" and "hidden is not true" in claim["doubts"][0], claim
