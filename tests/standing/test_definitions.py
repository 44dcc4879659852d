"""Two definitions of one source, as in a rolling deploy."""

import signal
from datetime import UTC, datetime, timedelta

import pytest

from scanner.lanes.recheck import RecheckLane
from tests.standing.steps import RESTING, TITLED, daemon_page, posts, sources, standing
from tests.support.waiting import until

NOW = datetime.now(UTC) - timedelta(minutes=1)
UNFILLED = "select count(*) from posts where title is null"
FILLING = TITLED | {"max_findings": "off"}


@pytest.fixture
async def both(shop, engines):
    await shop.open(posts(10), RESTING)
    old = await engines.open(shop.db, shop.path)
    return old, await engines.open(shop.db, shop.declare(FILLING))


async def test_a_daemon_waits_for_the_other_s_sweep_and_then_begins_its_own(shop, both):
    old, new = both
    await daemon_page(old, 6)
    assert (await daemon_page(new)).status == "idle"
    assert (await sources(shop))["posts"]["taking_turns"]
    assert "two definitions are taking turns" in (await shop("status")).stdout
    assert (await daemon_page(old, 6)).finished_sweep
    assert (await daemon_page(new, 6)).examined == 6
    assert (await daemon_page(old)).status == "idle"
    await daemon_page(new, 6)
    source = (await sources(shop))["posts"]
    assert (source["standing"], source["taking_turns"]) == ("right", False)
    assert await shop.db.fetchval(UNFILLED) == 0
    await daemon_page(old)
    assert (await sources(shop))["posts"]["taking_turns"]


async def test_a_sweep_that_nobody_advances_is_begun_again(shop, both):
    old, new = both
    await daemon_page(old, 6, NOW)
    assert (await daemon_page(new, now=NOW + timedelta(seconds=29))).status == "idle"
    assert (await daemon_page(new, now=NOW + timedelta(seconds=31))).examined == 10


async def test_a_daemon_leaves_the_other_s_rechecks_until_they_are_left_behind(shop, both):
    old, new = both
    holder = await shop.hold("select from posts where id = 3 for update")
    await daemon_page(new, now=NOW)
    await holder.execute("rollback")

    async def recheck(seconds):
        lane = RecheckLane(old.database, old.binding, preempts_before=None)
        return await lane.page(lambda _: 9, NOW + timedelta(seconds=seconds))

    assert (await recheck(30)).status == "idle"
    assert (await recheck(32)).examined == 1
    assert await shop.db.fetchval(UNFILLED) == 1
    assert "taken over its findings" in (await standing(shop))[1]
    await daemon_page(new, now=NOW + timedelta(seconds=33))
    assert await shop.db.fetchval(UNFILLED) == 0


async def test_sweep_does_all_its_work_beside_a_daemon_with_the_old_profile(shop):
    await shop.open(posts(10_000), RESTING | {"every": "0s"})
    await shop.cli.daemon(duty_cycle=0.9, page_target="5ms")
    await until(lambda: shop.db.fetchval("select calls > 1 from scanner.cursors"))
    shop.declare(FILLING)
    await shop("install")
    await shop("sweep")
    assert await shop.db.fetchval(UNFILLED) == 0


async def test_a_reload_begins_its_own_sweep_at_once(shop):
    await shop.open(posts(10_000), RESTING)
    daemon = await shop.cli.daemon(pace="fixed", page_size=2)
    await until(lambda: shop.db.fetchval("select calls > 1 from scanner.cursors"))
    shop.declare(FILLING)
    daemon.signal(signal.SIGHUP)
    await until(lambda: shop.db.fetchval("select title from posts where id = 1"), timeout=20)


async def test_sweep_ends_after_the_inbox_has_filled_while_it_was_held(shop, engines):
    """The changes are later than the command's start, so its pages could never take them."""
    hold = {"name": "busy", "sql": "select exists (select from busy) from asked()"}
    tables = """
        create table busy as select;
        create function asked() returns integer language sql
        as $$select pg_advisory_lock_shared(7); select 1$$;
    """
    watched = RESTING | {"watch": {"likes": "post_id"}}
    await shop.open(posts(3) + tables, watched, holds=[hold])
    sweep = await shop.cli.spawn(["sweep"], {})
    await until(lambda: shop.db.fetchval("select count(*) from pg_locks where objid = 7"))
    await shop.db.execute(
        "do $$ begin for n in 1..55000 loop insert into likes values (n, 1); end loop; end $$"
    )
    await shop.db.execute("delete from busy")
    await until(lambda: sweep.returncode is not None)
    assert sweep.returncode == 0
    assert await shop.db.fetchval("select likes_count from posts where id = 1") == 55_000
