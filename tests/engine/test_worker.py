"""The daemon's loop: lanes take turns, and a new lane needs only to be registered."""

import asyncio
from collections import Counter

from scanner.daemon import worker
from scanner.daemon.monitor import Monitor
from scanner.lanes import LANES
from scanner.lanes.lane import Lane
from scanner.lanes.result import Result
from scanner.observe.state import State
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.store.page import Status
from tests.engine.steps import add_retries, after

OWNERS = range(2000)


async def first_pages(engine, count):
    """The kinds of the first pages that do any work, under the auto pace."""
    settings, kinds = Settings.model_construct(page_size=1, rollover_limit=1, duty_cycle=1), []

    def record(result):
        kinds.extend([result.ran.kind] * (result.status is Status.OK))
        if len(kinds) == count:
            loop.stop()

    runner = Runner(settings, engine.database, auto=True)
    monitor = Monitor(engine.database, [engine.binding], State(problem=None), runner.holds)
    loop = worker.Worker(runner, monitor, [record])
    loop.wake(["scan", "rollover"])
    await asyncio.wait_for(loop.run(), 120)
    return kinds


async def test_no_kind_of_page_waits_for_the_backlog_of_another(forum, db):
    await forum.add_members(OWNERS)
    engine = await forum.engine()
    await add_retries(forum, OWNERS, due=after(days=-36500))
    await db.execute("insert into due select id, '2000-01-01' from members")
    await db.execute("select scanner.catalog_changed('forum')")
    assert await first_pages(engine, 40) == ["source", "retry", "rollover", "catalog"] * 10


async def test_a_registered_lane_gets_its_turns(forum, monkeypatch):
    class Busy(Lane):
        kind, result = "busy", Result

        async def work(self, sizes, now):
            return Result(size=sizes(None), examined=1)

    await forum.add_members(OWNERS)
    monkeypatch.setattr("scanner.runner.runner.LANES", [*LANES, Busy])
    assert Counter(await first_pages(await forum.engine(), 20)) == {"source": 10, "busy": 10}
