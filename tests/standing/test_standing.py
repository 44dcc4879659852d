"""A source is `right` only when that is known."""

import pytest

from tests.declared.shop import COUNT, DAILY, SALES
from tests.standing.steps import RESTING, TITLED, WRONG, daemon_page, posts, sources, standing
from tests.support.waiting import until
from tests.tenants.estate import WATCHED

TREE = """
create table folders (id integer primary key, parent integer, name text, path text);
insert into folders values (1, null, 'a', 'a'), (2, 1, 'b', 'a/b'), (3, 2, 'c', 'a/b/c');
"""
PATH = "concat_ws('/', (select path from folders p where p.id = folders.parent), name)"
PATHS = {"table": "folders", "columns": {"path": PATH}, "every": "1h"}


async def test_it_is_unknown_until_a_whole_sweep_and_then_rests(shop, engines):
    await shop.open(posts(9, "id = 2"), RESTING)
    engine = await engines.open(shop.db, shop.path)
    await daemon_page(engine, 5)
    assert await standing(shop) == ("unknown", "no sweep has finished yet")
    await daemon_page(engine, 5)
    assert (await standing(shop))[0] == "right"
    assert (await daemon_page(engine)).status == "idle"


async def test_after_a_blown_fuse_is_resumed(shop, engines):
    await shop.open(posts(600), RESTING)
    await shop("sweep")
    await shop.db.execute("update posts set likes_count = 9")
    await shop("sweep", code=1)
    assert await standing(shop) == ("wrong", "so much was found that its fuse blew")
    await shop("resume", "--source", "posts")
    engine = await engines.open(shop.db, shop.path)
    while await shop.db.fetchval(WRONG):
        assert (await standing(shop))[0] in ("mending", "unknown")
        assert (await daemon_page(engine, 200)).status == "ok"
    assert (await standing(shop))[0] == "right"


async def test_after_undo_and_resume(shop, engines):
    await shop.open(posts(9, "id < 4"), RESTING)
    await shop("sweep")
    assert (await sources(shop))["posts"]["healed"] == 3
    await shop("undo", "--source", "posts", "--since", "1h")
    await shop("resume", "--source", "posts")
    source = (await sources(shop))["posts"]
    assert (source["standing"], source["healed"], source["undone"]) == ("unknown", 0, 3)
    assert "undone" in source["standing_reason"]
    assert (await daemon_page(await engines.open(shop.db, shop.path))).finished_sweep
    assert (await standing(shop))[0] == "right"


async def test_after_a_column_is_added_to_the_entry(shop, engines):
    await shop.open(posts(9), RESTING)
    await shop("sweep")
    shop.declare(RESTING | {"every": "2h", "max_findings": 50, "settle": "1s"})
    assert (await standing(shop))[0] == "right"
    shop.declare(TITLED)
    assert await standing(shop) == (
        "unknown",
        "its latest sweep is not a whole one of this definition",
    )
    assert (await daemon_page(await engines.open(shop.db, shop.path))).finished_sweep
    assert (await standing(shop))[0] == "right"


async def test_after_failed_work_is_dropped(shop, engines):
    refusing = "alter table posts add constraint no check (likes_count > 0 or id <> 2);"
    await shop.open(posts(9, "id = 2") + refusing, RESTING)
    await shop("sweep", code=1)
    assert await standing(shop) == ("mending", "1 repair must be tried again")
    await shop("retries", "--drop", "--yes")
    assert await standing(shop) == (
        "unknown",
        "since its last whole sweep began, work has been dropped",
    )
    assert (await daemon_page(await engines.open(shop.db, shop.path))).finished_sweep
    assert (await standing(shop))[0] == "mending"


async def test_a_tree_is_swept_until_a_sweep_writes_nothing(shop, engines):
    await shop.open(TREE, PATHS)
    await shop.db.execute("update folders set name = 'z' where id = 1")
    engine = await engines.open(shop.db, shop.path)
    for _ in range(3):
        assert (await daemon_page(engine)).handled.written
        assert "its own formula reads" in (await standing(shop, "folders"))[1]
    assert (await daemon_page(engine)).finished_sweep
    assert (await standing(shop, "folders"))[0] == "right"
    assert await shop.findings() == []
    assert (await daemon_page(engine)).status == "idle"


SCORES = """
create table posts (id integer primary key, score integer, other integer);
create table votes (post_id integer, score integer);
create table parts (id integer primary key, score integer) partition by range (id);
create table parts_1 partition of parts default;
create view scores as select id, score from posts;
create function inner_one(n integer) returns integer language plpgsql stable
as 'begin return (select score from posts where id = n - 1); end';
create function outer_one(n integer) returns integer language plpgsql stable
as 'begin return inner_one(n); end';
insert into posts values (1, 9, 0);
insert into parts values (1, 9);
"""
READING = [
    ("posts", "select sum(score) from votes where post_id = posts.id", False),
    ("posts", "select count(*) from posts p where p.other = posts.id", False),
    ("posts", "select max(score) from scores s where s.id < posts.id", True),
    ("posts", "least(score, 5)", True),
    ("posts", "select count(p) from posts p where p.id < posts.id", True),
    ("posts", "outer_one(id)", True),
    ("parts", "select sum(p.score) from parts p where p.id < parts.id", True),
    ("parts", "id + 1", False),
]


async def test_only_a_formula_that_reads_its_own_column_is_doubted(shop):
    await shop.db.execute(SCORES)
    for table, formula, doubted in READING:
        await shop.open(
            "update posts set score = 9; update parts set score = 9",
            {"name": "it", "table": table, "columns": {"score": formula}},
        )
        await shop("sweep")
        assert (await standing(shop, "it"))[0] == ("unknown" if doubted else "right"), formula


async def test_a_write_is_a_doubt_for_an_entry_that_was_swept_before_and_reads_it(shop):
    totals = "create table total (cents bigint); insert into total values (0);"
    sums = {"table": "total", "columns": {"cents": "select coalesce(sum(cents), 0) from daily"}}
    await shop.open(SALES + totals + "insert into sales values (1, '2026-01-01', 5)", sums, DAILY)
    await shop("sweep")
    assert (await standing(shop, "daily"))[0] == "right"
    assert "daily has written values that it reads" in (await standing(shop, "total"))[1]
    await shop("sweep")
    assert {source["standing"] for source in (await sources(shop)).values()} == {"right"}


async def test_after_a_sweep_of_one_tenant_has_failed(estate):
    await estate.add("t_a", "t_b")
    await estate.start(RESTING)
    await estate("sweep")
    await estate.db.execute("alter table t_b.likes rename post_id to post")
    await estate("sweep", "--schema", "t_b", code=1)
    assert await standing(estate) == ("unknown", "t_b: its check fails")
    await estate.db.execute("alter table t_b.likes rename post to post_id")
    daemon = await estate.cli.daemon()
    await daemon.until_metric("scanner_standing", 1, source="posts", standing="right")
    assert await daemon.metric("scanner_standing", source="posts") == 1


async def test_reported_drift_is_wrong_everywhere_and_counted_once(shop):
    await shop.open(posts(50, "id <= 40"), RESTING | {"action": "report"})
    for _ in range(4):
        await shop("sweep", code=1)
    reason = "40 owners with drift that is only reported"
    assert await standing(shop) == ("wrong", reason)
    assert f"posts is wrong: {reason}" in (await shop("status")).stdout
    daemon = await shop.cli.daemon()
    await daemon.until_metric("scanner_standing", 1, source="posts", standing="wrong")
    page = (await daemon.get("/"))[1]
    assert f"posts: {reason}" in page and "A sweep now finds 40, after 40." in page


@pytest.mark.parametrize("trigger", [False, True], ids=["known at once", "verified"])
async def test_a_row_that_is_broken_anew_and_always_heals_is_not_stuck(shop, trigger):
    harmless = """
        create function same() returns trigger language plpgsql as 'begin return new; end';
        create trigger same before update on posts for each row execute function same();
    """
    await shop.open(posts(3) + (harmless if trigger else ""), COUNT)
    for _ in range(4):
        await shop.db.execute("update posts set likes_count = 9 where id = 2")
        await shop("sweep")
    status = await shop.status()
    assert (status["stuck"]["count"], status["sources"][0]["healed"]) == (0, 4)
    assert status["sources"][0]["standing"] == "right"


async def test_a_repair_that_does_not_heal_is_wrong(scanner, forum):
    await forum.add_members([1, 2], broken=[2])
    await forum.engine(repair={"sql": "select from request", "verify_within": "1ms"})

    async def wrong():
        await scanner("sweep", code=None)
        (source,) = (await scanner("status", "--json")).json["profiles"][0]["sources"]
        return source["standing"] == "wrong"

    await until(wrong)


async def test_causes_and_status_rank_the_tenants_statements_alike(estate):
    """The faulty one is only fourth in each tenant, by counts that are too small to trust."""
    await estate.add("t_a", "t_b", "t_c")
    await estate.start(WATCHED)
    await estate.db.execute("""
        insert into scanner.causes
        select 'shop@' || t, 'posts', hashtext(s), s, 'app', 'web', changes, drifted, now(), now()
        from unnest('{t_a,t_b,t_c}'::text[]) t, lateral (
            values (t || ' 1', 12, 9), (t || ' 2', 12, 8), (t || ' 3', 12, 7), ('faulty', 3, 3)
        ) v (s, changes, drifted)
    """)
    listed = [*{line["statement"]: 0 for line in (await estate("causes", "--json")).lines}]
    shown = [cause["statement"] for cause in (await sources(estate))["posts"]["causes"]]
    assert shown == listed[:3] and shown[0] == "faulty"
    one = (await estate("causes", "--json", "--schema", "t_b")).lines[0]
    assert (one["schema"], one["statement"]) == ("t_b", "t_b 1")
