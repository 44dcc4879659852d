"""A careful fuse blows before the first write, and lets ordinary drift through."""

import pytest

from tests.careful.steps import CAREFUL, WATCHED, WRONG_JOIN, liked
from tests.declared.shop import COUNT, DAILY, SALES


async def accepted(clocked, schema, entry):
    await clocked.open(schema, entry)
    await clocked.sweep(50_000)


async def test_a_wrong_formula_on_a_small_table_writes_nothing_until_it_is_resumed(shop):
    await shop.open(liked(75), COUNT | WRONG_JOIN, careful=True)
    said = (await shop("sweep", code=1)).stdout
    assert "0 rows written" in said and "rewritten likes_count in public.posts" in said
    assert "kept changing" not in said and "must wait" not in said
    assert "scanner plan --source posts" in said and "scanner resume --source posts" in said
    (source,) = (await shop.status())["sources"]
    assert (source["fuse_blown"], source["standing"]) == (True, "wrong")
    assert await shop.history() == []
    await shop("resume", "--source", "posts")
    assert "75 rows written" in (await shop("sweep")).stdout
    assert (await shop.status())["sources"][0]["standing"] == "right"


async def test_without_careful_a_profile_writes_at_once_and_blows_late(shop):
    await shop.open(liked(75), COUNT | WRONG_JOIN)
    assert (await shop("once", "scan")).json["written_count"] == 50
    await shop.db.execute("insert into posts select n, 1 from generate_series(76, 999) n")
    assert "fuse" in (await shop("sweep", code=1)).stdout
    assert 50 <= len(await shop.history("--limit", "999")) <= 100
    assert await shop.rows("table scanner.fuses") == []


@pytest.mark.parametrize(("wrong", "written"), [(10, 10), (11, 0)])
async def test_ten_findings_are_never_too_many(clocked, wrong, written):
    await clocked.open(liked(12, f"id <= {wrong}"), CAREFUL)
    await clocked.sweep()
    await clocked.wait(3)
    assert (await clocked.written(), bool(await clocked.blown())) == (written, not written)


async def test_a_new_definition_writes_nothing_until_the_whole_table_has_been_seen(clocked):
    await clocked.open(liked(6000, "id = 7 or id > 4000"), CAREFUL)
    await clocked.sweep(1000, pages=3)
    await clocked.wait(4)
    assert "1 finding waiting for the fuse" in (await clocked.status())["standing_reason"]
    await clocked.sweep(1000)
    await clocked.wait(4)
    assert await clocked.blown() and not await clocked.written()


@pytest.mark.parametrize(("wrong", "written"), [("id = 7", 1), ("id = 7 or id > 15000", 0)])
async def test_a_sample_accepts_a_definition_before_a_long_sweep_ends(clocked, wrong, written):
    await clocked.open(liked(30_000, wrong), CAREFUL)
    await clocked.sweep(1000, pages=2)
    await clocked.wait(4, size=2500)
    assert await clocked.written() == written
    assert await clocked.db.fetchval("select sample_rows from scanner.fuses") >= 9900


@pytest.mark.parametrize("size", [70, 3100, 5000, 20_000])
@pytest.mark.parametrize(
    ("wrong", "blows"),
    [
        ("id between 4880 and 5130", True),  # 251 rows, across the edge of two large pages
        ("id between 4880 and 5129", False),
        ("id between 4401 and 5401 and id % 4 = 1", False),  # 251 in 1,001 rows
        ("id between 4401 and 5400 and (id % 4 = 1 or id = 5400)", True),
    ],
)
async def test_a_surge_is_over_the_share_of_any_1000_rows_whatever_the_page(
    clocked, size, wrong, blows
):
    await accepted(clocked, liked(8000), CAREFUL)
    damaged = await clocked.db.column(f"update posts set likes_count = 9 where {wrong} returning 1")
    await clocked.sweep(size)
    await clocked.wait(3, size=60)
    assert bool(await clocked.blown()) == blows
    assert await clocked.written() == (0 if blows else len(damaged))


async def test_a_surge_s_first_rows_wait_until_the_sweep_has_seen_their_neighbours(clocked):
    await accepted(clocked, liked(4000), CAREFUL)
    await clocked.sweep(100, pages=30)
    await clocked.db.execute("truncate likes")
    for _ in range(3):
        await clocked.sweep(100, pages=1)
        await clocked.wait(3)
    assert "neighbouring rows" in await clocked.blown() and not await clocked.written()


async def test_a_surge_in_the_last_rows_of_a_sweep_is_told_from_drift_in_the_newest(clocked):
    await accepted(clocked, liked(3100), CAREFUL)
    await clocked.db.execute("update posts set likes_count = 9 where id > 3000")
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.written() == 100
    await clocked.sweep(1000, pages=3)
    await clocked.db.execute("truncate likes")
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.blown() and await clocked.written() == 100


async def test_missing_rows_with_a_composite_key_are_neighbours_too(clocked):
    sales = """
        insert into sales select n / 100, date '2026-01-01' + n % 100, 5
        from generate_series(0, 5999) n;
        insert into daily table sales
    """
    await accepted(clocked, SALES + sales, DAILY | {"careful": True})
    await clocked.db.execute("delete from daily where shop_id in (1, 28, 33, 57)")
    await clocked.sweep(3000)
    await clocked.wait(3)
    assert await clocked.written() == 400
    await clocked.db.execute("delete from daily where shop_id in (28, 29, 33)")
    await clocked.sweep(3000)
    await clocked.wait(3)
    assert "inserted rows into public.daily" in await clocked.blown()
    assert await clocked.written() == 400


@pytest.mark.parametrize("emptying", ["truncate sales", "delete from sales"])
async def test_a_source_that_is_emptied_and_reloaded_loses_no_row(clocked, emptying):
    load = "insert into sales select n, '2026-01-01', 5 from generate_series(1, 1000) n"
    entry = DAILY | {"careful": True, "watch": {"sales": "shop_id"}, "max_findings": 100}
    await clocked.open(f"{SALES}{load}; insert into daily select *, 'kept' from sales", entry)
    await clocked.sweep()
    await clocked.db.execute(emptying)
    await clocked.work(50)
    await clocked.sweep()
    await clocked.wait(6, size=50)
    assert "deleted rows from public.daily" in await clocked.blown()
    await clocked.db.execute(load)
    await clocked.resume("daily")
    await clocked.wait(3)
    await clocked.sweep()
    assert not await clocked.written()
    assert (await clocked.status())["standing"] == "right"

    # That resume has allowed nothing that comes later.
    await clocked.db.execute("truncate sales")
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.blown() and not await clocked.written()


async def test_a_wrong_formula_that_is_loaded_under_a_watch(clocked):
    await accepted(clocked, liked(2000), WATCHED | {"max_findings": 10})
    await clocked.load(WATCHED | WRONG_JOIN | {"max_findings": 10})
    for post in range(1, 13):
        await clocked.db.execute("insert into likes (post_id) values ($1)", post)
        await clocked.wait(1)
        await clocked.catch_up()
    await clocked.wait(3)
    assert "max_findings (10)" in await clocked.blown() and not await clocked.written()


@pytest.mark.parametrize(
    ("rows", "touched", "blows"),
    [(200, 50, False), (200, 51, True), (9000, 1000, False), (9000, 1001, True)],
)
async def test_watched_findings_at_once(clocked, rows, touched, blows):
    await accepted(clocked, liked(rows), WATCHED)
    await clocked.db.execute(f"delete from likes where post_id <= {touched}")
    await clocked.wait(3, size=40)
    assert ("watched changes" in await clocked.blown()) == blows
    assert await clocked.written() == (0 if blows else touched)


async def test_a_number_counts_a_whole_sweep_and_the_watched_findings_since(clocked):
    await accepted(clocked, liked(5000), WATCHED | {"max_findings": 3})
    await clocked.db.execute("update posts set likes_count = 9 where id in (1, 4999)")
    await clocked.sweep(1000, pages=3)
    await clocked.wait(3)
    assert not await clocked.written()
    await clocked.sweep(1000)
    for post, written in ((5, 3), (6, 3)):
        await clocked.catch_up()
        await clocked.db.execute("insert into likes (post_id) values ($1)", post)
        await clocked.wait(3)
        assert await clocked.written() == written
    assert "max_findings (3)" in await clocked.blown()


async def test_a_resume_allows_the_rest_of_a_real_change_and_no_later_one(clocked):
    await accepted(clocked, liked(4000), CAREFUL)
    await clocked.sweep(500, pages=4)
    await clocked.db.execute("truncate likes")
    await clocked.sweep(500, pages=2)
    await clocked.wait(3)
    await clocked.resume()
    for _ in range(2):
        await clocked.sweep()
        await clocked.wait(3)
    assert (await clocked.written(), await clocked.blown()) == (4000, "")
    await clocked.db.execute("update posts set likes_count = 9")
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.blown() and await clocked.written() == 4000


@pytest.mark.parametrize("real", [False, True], ids=["the cause had passed", "the drift was real"])
async def test_a_resume_does_not_allow_what_a_busy_row_says_later(clocked, real):
    """Post 1 is wrong and never still, so its finding outlives the resume."""
    reload = "insert into likes (post_id) select generate_series(1, 60)"
    stir = "update posts set likes_count = likes_count + 1 where id = 1"
    await accepted(clocked, liked(60), CAREFUL | {"settle": "2s"})
    await clocked.db.execute("truncate likes")
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.blown()
    if not real:
        await clocked.db.execute(reload)
    await clocked.resume()
    for _ in range(4):
        await clocked.db.execute(stir)
        await clocked.sweep()
        await clocked.wait(1)
    assert await clocked.written() == (59 if real else 0)

    await clocked.db.execute(f"{stir}; {reload if real else 'truncate likes'}")
    await clocked.wait(6)
    assert await clocked.written() == (59 if real else 0)


async def test_a_resume_of_real_drift_allows_the_rows_that_changed_during_the_pause(clocked):
    await accepted(clocked, liked(60), CAREFUL)
    await clocked.db.execute("truncate likes")
    await clocked.sweep()
    await clocked.wait(3)
    await clocked.db.execute("update posts set likes_count = 2 where id > 20")
    await clocked.resume()
    await clocked.sweep()
    await clocked.wait(6)
    assert (await clocked.written(), await clocked.blown()) == (60, "")


@pytest.mark.parametrize(
    ("locked", "emptied", "written"), [(60, True, 0), (2, True, 0), (2, False, 1)]
)
async def test_a_look_at_the_last_rows_that_fails_rules_no_surge_out(
    clocked, locked, emptied, written
):
    await clocked.db.execute(
        "create function gate(bigint) returns integer stable language plpgsql as"
        " $$ begin perform pg_advisory_xact_lock_shared($1); return 0; end $$"
    )
    formula = "select count(*) + gate(posts.id) from likes where post_id = posts.id"
    await accepted(clocked, liked(60), CAREFUL | {"columns": {"likes_count": formula}})
    await clocked.db.execute("update posts set likes_count = 9 where id = 1")
    await clocked.sweep()
    await clocked.db.execute("select pg_advisory_lock($1)", locked)
    await clocked.db.execute("update posts set likes_count = 8 where id = 1")
    if emptied:
        await clocked.db.execute("truncate likes")
    await clocked.wait(6)
    assert await clocked.written() == written


async def test_a_resume_does_not_allow_another_definition(clocked):
    await clocked.open(liked(75), CAREFUL | WRONG_JOIN)
    await clocked.sweep()
    await clocked.wait(3)
    await clocked.load(CAREFUL | {"columns": {"likes_count": "-1"}})
    await clocked.resume()
    await clocked.sweep()
    await clocked.wait(5)
    assert await clocked.blown() and not await clocked.written()


async def test_off_leaves_the_two_looks_and_no_fuse(clocked):
    await clocked.open(liked(75, "true"), CAREFUL | {"max_findings": "off"})
    await clocked.sweep()
    assert not await clocked.written()
    await clocked.wait(2)
    assert await clocked.written() == 75


async def test_an_announced_change_is_no_surge(shop):
    await shop.open(liked(75), CAREFUL, owners={"table": "posts"})
    await shop("sweep")
    await shop.db.execute("truncate likes")
    assert "75 rows written" in (await shop("request", "--all")).stdout


@pytest.mark.parametrize(("wrong", "asked"), [("id % 10 = 0", 300), ("id > 2700", 0)])
async def test_a_hand_written_source_s_requests(clocked, wrong, asked):
    source = {
        "name": "counts",
        "table": "posts",
        "check": "select id as owner from page where likes_count <> 1",
    }
    repair = {"sql": "update posts set likes_count = 1 from request where id = owner"}
    keys = {"owners": {"table": "posts"}, "sources": [source], "repair": repair, "careful": True}
    await clocked.open(liked(3000, wrong), **keys)
    await clocked.sweep(2850)
    assert not await clocked.written()
    await clocked.wait(3)
    assert await clocked.written() == asked
    assert ("asked for their owners' repair" in await clocked.blown()) == (not asked)


async def test_careful_leaves_alone_a_source_that_cannot_be_rechecked(shop):
    source = {"name": "odd", "table": "likes", "check": "select post_id as owner from page"}
    await shop.open(liked(3), owners={"table": "posts"}, sources=[source], careful=True)
    assert len(await shop.findings()) == 3
    assert (await shop("once", "scan")).json["reported_count"] == 3
