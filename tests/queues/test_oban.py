"""What is particular to Oban: its states, its times and its notifications."""

import pytest

from tests.queues.test_workers import COVERED, ENQUEUED, RECOUNT, repair, sweep
from tests.queues.workers import Oban, listening
from tests.support.waiting import until


@pytest.fixture(autouse=True)
async def _application(forum):
    await forum.db.execute(RECOUNT)
    await forum.add_members([1, 2, 3, 4], broken=[1])


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
async def test_which_jobs_cover(forum, zone):
    name = await forum.db.fetchval("select current_database()")
    await forum.db.execute(f"alter database {name} set timezone = '{zone}'")
    oban = Oban(forum.db)
    await oban.install()
    await forum.damage([2, 3, 4])
    engine = await forum.engine(repair=repair("oban", task="__main__.PutOff"))
    await sweep(engine)
    await oban.work()
    states = await forum.db.column("select state::text from oban_jobs order by args ->> 'owner'")
    assert states == ["scheduled", "scheduled", "cancelled", "retryable"]
    assert await sweep(engine) == {1: "covered", 2: "enqueued", 3: "enqueued", 4: "covered"}
    for change in (
        "state = 'suspended'",
        "attempt = max_attempts",
        "queue = 'other'",
        "scheduled_at = timezone('UTC', now()) + '61 minutes'",
    ):
        await forum.db.execute(f"update oban_jobs set {change}")
        assert await sweep(engine) == dict.fromkeys([1, 2, 3, 4], "enqueued"), change


async def test_options_and_a_listening_worker_is_woken(forum):
    await forum.db.execute("create schema work")
    oban = Oban(forum.db)
    await oban.command("install", "work")
    engine = await forum.engine(repair=repair("oban", schema="Work", queue_name="slow", priority=3))
    assert [await sweep(engine), await sweep(engine)] == [ENQUEUED, COVERED]
    done = "select count(*) = $1 from work.oban_jobs where state = 'completed' and priority = 3"
    async with listening(forum.db, oban.command("listen", "work", "slow")):
        await until(lambda: forum.db.fetchval(done, 1))
        await forum.damage([1])
        assert await sweep(engine) == ENQUEUED
        await until(lambda: forum.db.fetchval(done, 2), timeout=20)
