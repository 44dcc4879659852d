"""What the scanner does with the owners that watched writes have touched, and whom it blames."""

from datetime import timedelta

import pytest

from scanner.db.sql import Sql
from scanner.store import causes
from scanner.store.page import Status
from tests.declared.shop import COUNT, LIKES
from tests.support.forum import SOURCE
from tests.support.lanes import recheck_page
from tests.support.waiting import until

WATCHED = COUNT | {"watch": {"likes": "post_id", "posts": "id"}, "causes": True, "every": "1h"}
POSTS = LIKES + "insert into posts select n, 0 from generate_series(1, 300) n;"
SOUND = (
    "with liked as (insert into likes (post_id) values ({0}))"
    " update posts set likes_count = likes_count + 1 where id = {0}"
)
BUGGY = "insert into likes (post_id) values ({0}) /* job='Import',traceparent='00-secret' */"
WRONG = f"select count(*) from posts where likes_count <> ({COUNT['columns']['likes_count']})"
RANKED = "select changes, drifted from scanner.causes where statement like $1"


@pytest.fixture
def watching(shop, db, engines):
    async def watching(*entries, schema=POSTS, **keys):
        await db.execute(schema)
        return await engines.open(db, shop.declare(*entries, **keys))

    return watching


async def drain(engine, later=0):
    now = None
    if later:
        async with engine.database.transaction() as tx:
            now = await tx.value(Sql.of("select now()")) + timedelta(seconds=later)
    results = []
    while (
        result := await recheck_page(engine.database, engine.binding, 500, now)
    ).status is Status.OK:
        results.append(result)
    assert result.status is Status.IDLE, result
    return results


async def test_a_daemon_heals_drift_with_no_sweep_and_names_its_cause(shop, db):
    await shop.open(POSTS, WATCHED)
    await shop("sweep")
    daemon = await shop.cli.daemon()
    for post in range(1, 21):
        await db.execute(SOUND.format(post))
        await db.execute(BUGGY.format(100 + post))
    await daemon.until_metric("scanner_findings_total", 20, found_by="watch")
    await daemon.until_metric("scanner_verifications_total", 20, outcome="healed")
    assert await daemon.metric("scanner_heal_seconds_count") == 20
    assert (await db.fetchval(WRONG), await daemon.metric("scanner_cursor_sweep")) == (0, 1)
    (cause,) = (await shop("causes", "--json")).lines
    assert cause["statement"] == "insert into likes (post_id) values (...) /* job=Import */"
    assert (cause["role"], cause["changes"], cause["drifted"]) == ("postgres", 20, 20)
    assert len((await shop("causes", "--json", "--all")).lines) == 2


async def test_watching_goes_on_while_a_sweep_rests(shop, db):
    await shop.open(
        POSTS + "insert into posts select n, 0 from generate_series(301, 200000) n", WATCHED
    )
    daemon = await shop.cli.daemon(duty_cycle="5%", page_size=1, page_target="1ms")
    await until(lambda: db.fetchval("select calls > 1 from scanner.cursors"))
    await db.execute(BUGGY.format(200_000))
    await daemon.until_metric("scanner_findings_total", 1, found_by="watch")
    calls = await db.fetchval("select calls from scanner.cursors where sweep = 0")
    await until(lambda: db.fetchval("select calls > $1 from scanner.cursors", calls))


async def test_a_write_wakes_the_entry_that_is_built_on_it_and_never_its_own(watching, db):
    title = {"name": "titles", "table": "posts", "columns": {"title": "likes_count || ' likes'"}}
    engine = await watching(WATCHED, title | {"watch": {"posts": "id"}, "causes": True})
    await db.execute(BUGGY.format(7))
    pages = [(r.handled.source, list(r.handled.written)) for r in await drain(engine)]
    # Each write wakes the other entry, which then finds nothing more to do.
    assert pages == [("posts", ["7"]), ("titles", ["7"]), ("posts", [])]
    assert await db.column("select source from scanner.causes") == ["posts"]


async def test_a_few_cases_do_not_outrank_many(watching, shop, db):
    engine = await watching(WATCHED)
    await db.execute("update posts set likes_count = 9 where id <= 2")
    await db.execute("update posts set likes_count = id / 120 where id > 100")
    await drain(engine)
    ranked = (await shop("causes", "--json")).lines
    assert [(cause["drifted"], cause["changes"]) for cause in ranked] == [(181, 200), (2, 2)]


async def test_a_culprit_that_is_still_in_the_inbox_is_blamed(watching, db):
    engine = await watching(WATCHED)
    await db.execute(SOUND.format(1))
    for _ in range(3):
        await db.execute("update posts set title = null where id > 1")  # more than a page takes
    await db.execute(BUGGY.format(1))
    await drain(engine)
    assert tuple(await db.fetchrow(RANKED, "insert%")) == (1, 1)


async def test_the_list_of_causes_is_bounded_and_keeps_the_guilty(watching, db):
    engine = await watching(WATCHED)
    await db.execute(BUGGY.format(1))
    await drain(engine)
    for n in range(causes.MOST + 50):
        await db.execute(f"update posts as alias_{n} set title = null where id = 2")
    await drain(engine)
    assert await db.fetchval("select count(*) from scanner.causes") == causes.MOST
    assert tuple(await db.fetchrow(RANKED, "insert%")) == (1, 1)


async def test_drift_that_was_already_reported_is_no_fault_of_later_statements(watching, db):
    engine = await watching(WATCHED | {"action": "report"})
    for statement in (BUGGY, SOUND, SOUND):
        await db.execute(statement.format(1))
        await drain(engine)
    assert tuple(await db.fetchrow(RANKED, "insert%")) == (1, 1)
    assert (await db.fetchrow(RANKED, "with%"))["drifted"] == 0
    assert await db.column("select owner_id from scanner.marks where reported") == ["1"]
    await db.execute("update posts set likes_count = 3 where id = 1")
    await drain(engine)
    assert await db.column("select owner_id from scanner.marks where reported") == []


async def test_a_watched_finding_settles_before_it_is_written_or_blamed(watching, db):
    engine = await watching(WATCHED | {"settle": "30s"})
    await db.execute(BUGGY.format(1))
    await db.execute("insert into likes (id, post_id) values (100, 2)")
    await drain(engine)
    await db.execute("update posts set likes_count = 1 where id = 2")  # a counter that follows
    await drain(engine)
    assert await db.fetchval("select count(*) from scanner.journal") == 0
    (page,) = await drain(engine, later=31)
    assert (list(page.handled.written), page.handled.found_by) == (["1"], "watch")
    assert await db.column("select changes from scanner.causes where drifted > 0") == [1]


async def test_a_locked_row_is_healed_later_and_blamed_once(watching, shop, db):
    engine = await watching(WATCHED)
    await db.execute(BUGGY.format(1))
    holder = await shop.hold("select from posts where id = 1 for update")
    await drain(engine)
    await holder.execute("rollback")
    await drain(engine, later=5)
    assert (await db.fetchval(WRONG), tuple(await db.fetchrow(RANKED, "insert%"))) == (0, (1, 1))


@pytest.mark.parametrize("in_place", [True, False], ids=["in place", "queued"])
async def test_a_repair_that_touches_its_owner_and_heals_nothing_does_not_loop(forum, db, in_place):
    await forum.add_members([1])
    touch = "update members set post_count = 5 from request where id = owner"
    changes = {"repair": {"sql": touch}} if in_place else {}
    engine = await forum.engine(sources=[SOURCE | {"watch": {"members": "id"}}], **changes)
    await forum.damage([1])
    for _ in range(5):
        await drain(engine)
        if not in_place:  # as a worker would
            await db.execute("update jobs set started = true; update members set post_count = 5")
    requests = await db.fetchval("select count(*) from scanner.journal")
    assert 1 <= requests <= 2  # a slow machine may reach the next look
    if not in_place:
        await drain(engine, later=40)
        assert await db.fetchval("select count(*) from scanner.journal") == requests + 1


async def test_an_owner_that_is_often_broken_and_healed_is_not_stuck(watching, shop, db):
    engine = await watching(WATCHED)
    for _ in range(4):
        await db.execute(BUGGY.format(1))
        await drain(engine)
        await engine.scan(500)
    assert (await shop.status())["stuck"]["count"] == 0


async def test_a_sweep_blames_what_is_in_the_inbox_first(shop, db):
    await shop.open(POSTS, WATCHED)
    await db.execute(BUGGY.format(1))
    assert "1 row written" in (await shop("sweep")).stdout
    assert "drift followed 1 of 1" in (await shop("causes")).stdout


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (COUNT | {"causes": True}, "add that, or remove it"),
        (COUNT | {"watch": "likes"}, "must name tables and their columns"),
        (COUNT | {"watch": {"likes": []}}, "watch.likes"),
    ],
)
async def test_a_mistake_in_watch_is_named(shop, entry, message):
    shop.declare(entry)
    assert message in (await shop("doctor", code=2)).stderr
