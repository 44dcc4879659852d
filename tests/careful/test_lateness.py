"""An application that is late, and right in the end, is left alone."""

import asyncio
import random
import time

import pytest

from scanner.lanes.source import SourceLane
from tests.careful.steps import CAREFUL, WATCHED, liked
from tests.declared.shop import COUNT
from tests.support.waiting import until

LIKE = "insert into likes (post_id) values (1)"
UNLIKE = "delete from likes where id = (select max(id) from likes where post_id = 1)"
COUNTED = "update posts set likes_count = likes_count + {} where id = 1"
BY_HAND = {
    "name": "counts",
    "table": "posts",
    "settle": "2s",
    "check": "select id as owner from page p"
    " where likes_count <> (select count(*) from likes where post_id = p.id)",
}
RECOUNT = """
update posts set likes_count = (select count(*) from likes where post_id = posts.id)
from request where id = owner
"""


@pytest.mark.parametrize("by_hand", [False, True], ids=["declared", "hand-written"])
async def test_two_updates_in_flight_are_not_taken_for_one_drift(clocked, by_hand):
    if by_hand:
        keys = {"owners": {"table": "posts"}, "sources": [BY_HAND], "repair": {"sql": RECOUNT}}
        await clocked.open(liked(3), **keys)
    else:
        await clocked.open(liked(3), COUNT | {"settle": "2s"})
    await clocked.db.execute(LIKE)
    await clocked.sweep()
    for statement in (COUNTED.format(1), UNLIKE, COUNTED.format(-1), LIKE):
        await clocked.db.execute(statement)
    await clocked.wait(2)
    assert not await clocked.written()
    await clocked.wait(2)
    assert await clocked.written() == 1  # this one was never counted


async def test_likes_and_unlikes_that_their_counter_follows(shop):
    await shop.open(liked(60), COUNT | {"settle": "1s", "watch": {"likes": "post_id"}, "every": 0})
    daemon = await shop.cli.daemon(duty_cycle=0.5, watch_interval="100ms")
    counter, dice, liked_now = await shop.db.connect(), random.Random(1), set()
    late = asyncio.Queue()

    async def count():
        while True:
            due, post, step = await late.get()
            await asyncio.sleep(due - time.monotonic())
            await counter.execute(COUNTED.format(step).replace("id = 1", f"id = {post}"))
            late.task_done()

    counting = asyncio.create_task(count())
    for _ in range(500):
        post = dice.randint(1, 60)
        statement, step = (UNLIKE, -1) if post in liked_now else (LIKE, 1)
        liked_now ^= {post}
        await shop.db.execute(statement.replace("(1)", f"({post})").replace("= 1)", f"= {post})"))
        late.put_nowait((time.monotonic() + 0.15, post, step))
        await asyncio.sleep(0.005)
    await late.join()
    counting.cancel()
    assert await daemon.metric("scanner_pages_total", kind="recheck", outcome="ok")
    assert await shop.history() == []


async def test_a_row_that_changes_between_its_second_look_and_its_write_is_not_lost(clocked):
    gate = "select count(*) + gate() from likes where post_id = posts.id"
    function = """
        create function gate() returns integer language plpgsql stable set lock_timeout = 0
        as 'begin perform pg_advisory_xact_lock_shared(1); return 0; end';
    """
    entry = COUNT | {"settle": "2s", "columns": {"likes_count": gate}}
    await clocked.open(liked(1, "true") + function, entry)
    await clocked.sweep()
    holder = await clocked.shop.hold("select pg_advisory_xact_lock(1)")
    looking = asyncio.create_task(clocked.wait(2, step=2))
    await until(lambda: clocked.db.fetchval("select count(*) from pg_locks where not granted"))
    await holder.execute("update posts set title = 'new'; commit")
    await looking
    await clocked.wait(2)
    assert await clocked.written() == 1


async def test_the_wait_counts_from_the_look_and_not_from_the_start_of_its_page(shop, engines):
    await shop.db.execute(liked(3))
    engine = await engines.open(shop.db, shop.declare(CAREFUL), lock_timeout="20s")
    writer = await shop.hold(f"lock table likes; {LIKE}")
    lane = SourceLane(engine.database, engine.binding, auto=True)
    looking = asyncio.create_task(lane.page(lambda _: 10, None))
    stalled = """
        select xact_start from pg_stat_activity where datname = current_database()
            and wait_event_type = 'Lock' and query_start < now() - interval '0.5s'
    """
    began = await until(lambda: shop.db.fetchval(stalled))
    await writer.execute("commit")
    await looking
    seen_at = await shop.db.fetchval("select seen_at from scanner.rechecks")
    assert (seen_at - began).total_seconds() > 0.4


async def test_a_row_that_is_never_still_is_named_and_mended_once_it_is(clocked):
    await clocked.open(liked(3, "id = 2"), CAREFUL)
    await clocked.sweep()
    for _ in range(18):
        await clocked.db.execute("update posts set title = 'busy' where id = 2")
        await clocked.wait(1)
    status = await clocked.status()
    assert (status["standing"], status["never_still"], status["reported"]) == (
        "wrong",
        ["2"],
        ["2"],
    )
    assert "never still enough to mend: 2" in status["standing_reason"]
    await clocked.wait(4)
    assert (await clocked.written(), (await clocked.status())["standing"]) == (1, "right")


async def test_sweep_and_audit_name_what_keeps_changing(shop):
    await shop.open(liked(3, "id = 2"), COUNT | {"settle": "300ms"})
    busy = await shop.db.connect()
    loop = """
        do $$ begin loop
            update posts set title = 'busy' where id = 2; commit; perform pg_sleep(0.01);
        end loop; end $$
    """
    running = asyncio.create_task(busy.execute(loop))
    assert "1 more kept changing: 2" in (await shop("audit")).stderr
    assert "did not settle: 2" in (await shop("sweep")).stdout
    running.cancel()
    await asyncio.wait([running])


async def test_a_late_application_blows_no_fuse_and_real_drift_beside_it_is_mended(clocked):
    await clocked.open(liked(200), WATCHED)
    await clocked.sweep()
    await clocked.db.execute("insert into likes (post_id) values (200)")
    for _ in range(5):
        await clocked.db.execute("insert into likes (post_id) select generate_series(1, 120)")
        await clocked.wait(1)
        await clocked.db.execute("update posts set likes_count = likes_count + 1 where id <= 120")
        await clocked.wait(0.5, step=0.5)
        await clocked.catch_up()
    await clocked.wait(12)
    assert await clocked.db.column("select owner_id from scanner.journal") == ["200"]
    assert not await clocked.blown()


@pytest.mark.parametrize(("late", "least", "most"), [(0.25, 2, 2), (1.5, 6, 9)])
async def test_the_wait_grows_to_four_times_what_a_finding_took_to_clear(
    clocked, late, least, most
):
    await clocked.open(liked(3), WATCHED)
    await clocked.sweep()
    for _ in range(3):
        await clocked.catch_up()
        await clocked.db.execute(LIKE)
        await clocked.wait(late, step=0.25)
        await clocked.db.execute(COUNTED.format(1))
        await clocked.wait(9, step=0.5)
    status = await clocked.status()
    assert least <= status["settle_seconds"] <= most and not await clocked.written()
    assert ("cleared by itself" in status["settle_reason"]) == (least > 2)


@pytest.mark.parametrize("careful", [True, False])
async def test_a_bounce_is_counted_and_a_careful_source_learns_from_it(clocked, careful):
    await clocked.open(liked(3), COUNT | {"careful": careful})
    await clocked.db.execute(LIKE)
    await clocked.sweep()
    await clocked.wait(2)
    await clocked.db.execute("update scanner.journal set at = at - interval '5s'")
    await clocked.db.execute(COUNTED.format(1))
    await clocked.sweep()
    await clocked.wait(2)
    status = await clocked.status()
    assert (await clocked.written(), status["bounces"]) == (2, 1)
    if careful:
        assert status["settle_seconds"] >= 20 and "late update" in status["settle_reason"]
    else:
        assert status["settle_seconds"] == 0
        assert "1 write bounced" in (said := (await clocked.shop("status")).stdout)
        assert "careful = true" in said


async def test_two_bugs_that_cancel_each_other_are_no_bounce(clocked):
    await clocked.open(liked(3), COUNT)
    for bug in (LIKE, UNLIKE):
        await clocked.db.execute(bug)
        await clocked.sweep()
    assert (await clocked.written(), (await clocked.status())["bounces"]) == (2, 0)


async def test_a_daemon_mends_a_watched_change_and_stops_at_a_reload(shop):
    await shop.open(liked(200), WATCHED)
    daemon = await shop.cli.daemon(duty_cycle=1)  # its rests would grow with the machine's load
    await shop.db.execute(LIKE)
    await until(lambda: shop.db.fetchval("select likes_count = 2 from posts where id = 1"))
    await shop.db.execute("truncate likes")
    await daemon.until_metric("scanner_fuse_blown", 1)
    assert len(await shop.history()) == 1 and daemon.events("source paused itself")
