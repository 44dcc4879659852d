"""A bad entry gets a message that names it and the cure, before anything is written."""

import pytest

from tests.declared.shop import COUNT, DAILY, LIKES, SALES

SCHEMA = (
    LIKES
    + SALES
    + """
    insert into posts values (1, 9), (2, 9);
    insert into likes (post_id) values (2), (2);
    create table comments (post_id integer references posts on delete cascade);
    create function bump() returns integer language sql
        as 'update posts set title = 1; select 1';
    """
)


def count(formula):
    return COUNT | {"columns": {"likes_count": formula}}


def query(text, **keys):
    return {"table": "posts", "query": text, **keys}


MISTAKES = {
    "unknown column": (COUNT | {"columns": {"like_count": "1"}}, "did you mean likes_count?"),
    "unknown column of a query": (query("select id, 1 as likes from posts"), "no column likes"),
    "unknown column in a formula": (
        count("select count(*) from likes where postid = 1"),
        "post_id",
    ),
    "type": (count("title"), "rewrite or cast"),
    "type in a query": (query("select id, title as likes_count from posts"), "rewrite or cast"),
    "two values": (count("select 1, 2"), "only one column"),
    "no key": (query("select 1 as likes_count"), "lacks id"),
    "a key": (COUNT | {"columns": {"id": "1"}}, "name another `key`"),
    "repeated key": (query("select post_id as id, 1 as likes_count from likes"), "row for id = 2"),
    "repeated missing key": (
        query("select 3 as id from likes", missing="insert"),
        "row for id = 3",
    ),
    "writing formula": (count("update likes set post_id = 1 returning 1"), "must only read"),
    "writing CTE": (query("with d as (delete from likes returning id) table d"), "must only read"),
    "writing function": (count("bump()"), "Take the write out"),
    "both forms": (COUNT | {"query": "select 1"}, "keep one"),
    "neither form": ({"table": "posts"}, "needs a formula"),
    "missing with columns": (COUNT | {"missing": "insert"}, "goes with `query`"),
    "cascade": (query("select id from posts", extra="delete"), "cascades to comments"),
    "otherwise and extra": (
        query("table posts", extra="ignore", otherwise={"title": "1"}),
        "remove one",
    ),
    "tolerance": (query("table posts", tolerance={"title": 1}), "neither a number nor a time"),
    "guard of no column": (COUNT | {"guard": {"like_count": "true"}}, "did you mean likes_count?"),
    "same of a plain column": (COUNT | {"same": {"title": "true"}}, "not a derived column"),
    "guard with no column": (COUNT | {"guard": "expected > 0"}, "as in guard.post_count"),
    "guard that is a number": (COUNT | {"guard": {"likes_count": "stored"}}, "true or false"),
    "guard that names the column": (
        COUNT | {"guard": {"likes_count": "likes_count > 0"}},
        "with `stored` and `expected`",
    ),
    "same with an aggregate": (
        query("table posts", same={"title": "max(stored) = 'a'"}),
        "same.title: aggregate",
    ),
    "time zone": (COUNT | {"time_zone": "Europe/Pariss"}, "did you mean Europe/Paris?"),
    "offset": (COUNT | {"time_zone": "UTC+3"}, "three hours behind"),
    "fuse": (COUNT | {"max_findings": "lots"}, 'a share such as "25%"'),
    "setting": (COUNT | {"settings": {"TimeZone": "UTC"}}, "may not set timezone"),
    "no repair": (COUNT | {"action": "request"}, "needs a [repair]"),
    "misspelt key": (COUNT | {"setle": "1s"}, "did you mean settle?"),
}


@pytest.mark.parametrize(("entry", "cure"), MISTAKES.values(), ids=MISTAKES)
async def test_a_mistake_is_named_before_any_write(shop, entry, cure):
    await shop.open(SCHEMA, COUNT)
    before = await shop.rows("select xmin::text, * from posts")
    shop.declare(entry)
    for command in ("doctor", "audit", "sweep"):
        done = await shop(command, code=None)
        assert done.code in (1, 2), done
        assert "derived.posts" in done.stdout + done.stderr and cure in done.stdout + done.stderr
    assert await shop.rows("select xmin::text, * from posts") == before


@pytest.mark.parametrize(
    ("entry", "cure"),
    [
        (COUNT, "CREATE INDEX CONCURRENTLY ON public.likes (post_id);"),
        (DAILY, "CREATE INDEX CONCURRENTLY ON public.sales (shop_id, day);"),
        (
            query(
                "with c as (select id, count(*) as n from likes group by 1)"
                " select id, n - (select max(n) from c) as likes_count from c"
            ),
            "no CTE that is used twice",
        ),
    ],
)
async def test_doctor_names_the_index_or_the_rewrite(shop, entry, cure):
    await shop.db.execute(
        SCHEMA
        + """
        drop index likes_post_id_idx, sales_shop_id_day_idx;
        insert into likes (post_id) select generate_series(1, 20000);
        insert into sales select n, '2030-01-01', 1 from generate_series(1, 20000) n;
        analyze
        """
    )
    shop.declare(entry)
    assert cure in (await shop("doctor", code=1)).stdout
    if cure.startswith("CREATE"):
        await shop.db.execute(cure)
        assert "no problems" in (await shop("doctor")).stdout


async def test_doctor_warns_of_a_formula_that_ignores_its_row(shop):
    await shop.db.execute(SCHEMA)
    shop.declare(count("select count(*) from likes where post_id = id"))
    assert "as in posts.id" in (await shop("doctor", code=1)).stdout
    shop.declare(COUNT)
    assert "can be checked only" not in (await shop("doctor")).stdout


async def test_doctor_plans_no_write_for_an_entry_that_has_nothing_to_write(shop):
    await shop.open(SCHEMA, query("select distinct post_id as id from likes"), careful=True)
    assert (await shop("doctor")).stdout == "shop: no problems\n"
