"""Delivery: locks, repeated keys, pending jobs, receipts, and two scanners at once."""

import asyncio

import pytest

from tests.engine.steps import (
    GATE,
    NOW,
    WAITING,
    add_retries,
    after,
    outcomes,
    retry,
    stopped_at_gate,
    visit,
)
from tests.support.forum import REPAIR, SOURCE

pytestmark = pytest.mark.installed

BY_POST = SOURCE | {"table": "posts", "check": "select member_id as owner from page"}


async def test_a_receipt_names_the_request_and_the_job(forum):
    await forum.add_members([1, 2, 3, 4], broken=[1, 4])
    engine = await forum.engine()
    for _ in range(2):
        await visit(engine, 2)
    jobs = await forum.db.fetch(
        "select member_id::text, reason, request_key, id::text from jobs order by 1"
    )
    receipts = await forum.db.fetch(
        "select owner_id, reason, request_key, job_id from scanner.requests order by 1"
    )
    assert list(map(tuple, receipts)) == list(map(tuple, jobs))
    assert [job["request_key"] for job in jobs] == ["drift:counts:0:start", "drift:counts:0:2"]


async def test_the_same_key_is_delivered_once_and_a_new_sweep_asks_again(forum):
    await forum.add_members([1], broken=[1])
    engine = await forum.engine(repair=REPAIR | {"pending": None})
    await visit(engine)
    await add_retries(forum, [1], key="drift:counts:0:start")
    assert outcomes(await retry(engine, NOW)) == {1: "covered"}
    assert (await forum.jobs(), await forum.retries()) == ([1], {})
    assert outcomes(await visit(engine)) == {1: "enqueued"}
    keys = await forum.db.column("select request_key from scanner.requests")
    assert (await forum.jobs(), keys) == ([1, 1], ["drift:counts:1:start"])


@pytest.mark.parametrize("reason", ["drift", "catalog", "rollover", "manual"])
async def test_only_drift_is_covered_and_only_by_a_job_that_has_not_started(forum, reason):
    await forum.add_members([1, 2])
    await forum.db.execute("insert into jobs (member_id, started) values (1, false), (2, true)")
    engine = await forum.engine()
    await add_retries(forum, [1, 2], reason)
    first = "covered" if reason == "drift" else "enqueued"
    assert outcomes(await retry(engine, NOW)) == {1: first, 2: "enqueued"}
    assert await forum.retries() == {}


async def test_a_busy_owner_becomes_a_retry_and_the_page_goes_on(forum):
    await forum.add_members([1, 2, 3], broken=[1, 2, 3])
    engine = await forum.engine()
    application = await forum.hold("update members set post_count = 98 where id = 2")
    page = await visit(engine)
    assert outcomes(page) == {1: "enqueued", 2: "busy", 3: "enqueued"}
    assert page.finished_sweep
    assert (await forum.retries())[2]["request_key"] == "drift:counts:0:start"
    await application.execute("commit")
    assert outcomes(await retry(engine, after(seconds=2))) == {2: "enqueued"}


async def test_an_orphan_needs_no_lock(forum):
    await forum.db.execute("insert into posts (member_id) values (7), (7)")
    assert outcomes(await visit(await forum.engine(sources=[BY_POST]))) == {7: "enqueued"}
    assert await forum.jobs() == [7]


async def test_the_repair_sees_what_was_committed_while_the_lock_was_taken(forum):
    await forum.add_members([1], broken=[1])
    await forum.db.execute(
        f"alter database {forum.db.name} set default_transaction_isolation = 'repeatable read'"
    )
    lock = f"select owner from request where ({GATE}) is not null"
    engine = await forum.engine(lock_timeout="30s", repair=REPAIR | {"lock": lock})
    async with stopped_at_gate(forum, visit(engine)) as page:
        await forum.db.execute("insert into jobs (member_id) values (1)")
    assert outcomes(page.result()) == {1: "covered"}


async def test_a_page_that_finds_too_many_owners_is_shortened(forum):
    await forum.add_members(range(1200), broken=range(1200))
    engine = await forum.engine()
    pages = [await visit(engine, 5000) for _ in range(3)]
    assert [(p.examined, len(p.deliveries)) for p in pages] == [(500, 500), (500, 500), (200, 200)]
    assert (await forum.jobs(), await forum.retries()) == (list(range(1200)), {})


async def test_one_row_with_too_many_owners_leaves_the_rest_to_retries(forum):
    await forum.add_members([1])
    check = "select generate_series(1, 510) as owner from page"
    page = await visit(await forum.engine(sources=[SOURCE | {"check": check}]))
    assert page.finished_sweep
    assert await forum.jobs() == list(range(1, 501))
    assert list(await forum.retries()) == list(range(501, 511))


async def test_a_second_scanner_yields_while_the_first_delivers(forum):
    await forum.add_members([1, 2], broken=[2])
    await forum.fault([1], GATE)
    clean = {"name": "clean", "table": "members", "check": "select id as owner from page limit 0"}
    first = await forum.engine(lock_timeout="30s", sources=[SOURCE, clean])
    second = await forum.engine(sources=[SOURCE, clean])
    await add_retries(forum, [1])
    await add_retries(forum, [2], due=after(hours=1))
    before = await forum.cursor(), await forum.retries()
    async with stopped_at_gate(forum, retry(first, NOW)):
        pages = [await visit(second, only="counts"), await retry(second, after(hours=1))]
        assert [(page.status, page.ok) for page in pages] == [("yielded", True)] * 2
        assert (await forum.cursor(), await forum.retries()) == before
        assert (await visit(second, only="clean")).finished_sweep
    assert outcomes(await visit(second, only="counts")) == {2: "enqueued"}
    assert (await forum.jobs(), await forum.retries()) == ([1, 2], {})


async def test_racing_scanners_lose_no_retry_and_repeat_no_job(forum):
    await forum.add_members(range(30), broken=range(30))
    await forum.fault(range(0, 30, 3))
    engines = [await forum.engine(sources=[SOURCE, SOURCE | {"name": "b"}]) for _ in range(2)]

    async def sweep(engine):
        watcher = await forum.db.connect()
        while await watcher.fetchval("select min(sweep) = 0 from scanner.cursors"):
            assert "error" not in await engine.scan(5, NOW)

    await asyncio.gather(*map(sweep, engines))
    assert list(await forum.retries()) == list(range(0, 30, 3))
    await forum.db.execute("delete from faults")
    await asyncio.gather(*(retry(engine, after(hours=1)) for engine in engines))
    assert (await forum.jobs(), await forum.retries()) == (list(range(30)), {})


@pytest.mark.parametrize("signal", ["pg_cancel_backend", "pg_terminate_backend"])
async def test_a_cancel_from_outside_rolls_the_page_back_whole(forum, signal):
    await forum.add_members(range(4), broken=range(4))
    # By the time the last owner waits, the batch has been split and others are delivered.
    await forum.fault([2])
    await forum.fault([3], GATE)
    engine = await forum.engine(lock_timeout="30s")
    before = await forum.cursor()
    async with stopped_at_gate(forum, visit(engine)) as task:
        await forum.db.execute(f"select {signal}(pid) from ({WAITING}) waiting")
        page = await task
    assert (page.status, page.deliveries) == ("failed", [])
    assert (await forum.jobs(), await forum.retries(), await forum.cursor()) == ([], {}, before)
    assert await forum.db.fetch("table scanner.requests") == []
    await visit(engine)
    assert (await forum.jobs(), list(await forum.retries())) == ([0, 1, 3], [2])
