"""The inbox that applications append to, and the page that takes a change to its owners."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.lanes import catalog_page
from tests.support.waiting import until

pytestmark = pytest.mark.installed

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CHANGE = "select scanner.catalog_changed('forum', $1)"


@pytest.fixture
async def engine(forum):
    await forum.add_members(range(1, 6))
    return await forum.engine()


async def change(connection, *owners):
    await connection.executemany(CHANGE, [(owner,) for owner in owners])


async def page(engine, size=2, now=NOW):
    return (await engine.rollover(size=size, now=now))["catalog"]


async def drain(engine):
    """The number of owners on each page, up to the first that has nothing to do."""
    counts = []
    while (result := await page(engine))["outcome"] != "idle":
        assert result["outcome"] == "ok" and len(counts) < 30, result
        counts.append(result["examined_count"])
    return counts


async def queued(db):
    return await db.column("select member_id from jobs order by id")


async def waiting(db):
    return await db.fetchval(
        "select (select count(*) from scanner.catalog) + count(*) from scanner.catalog_inbox"
    )


async def test_a_global_change_reaches_every_owner_once(engine, db):
    await change(db, None, None)
    token = await db.fetchval("select token from scanner.catalog_inbox order by id desc")
    assert await drain(engine) == [2, 2, 1]
    jobs = await db.fetch("select member_id, reason, request_key from jobs order by 1")
    assert jobs == [(owner, "catalog", f"catalog:{token}") for owner in range(1, 6)]
    assert await waiting(db) == 0


async def test_a_global_change_with_no_owners_is_finished(forum, db):
    engine = await forum.engine()
    await change(db, None)
    assert await drain(engine) == [0]
    assert await waiting(db) == 0


async def test_a_writer_never_waits_for_a_page(engine, forum, db):
    patient = await forum.engine(lock_timeout="30s")
    await forum.fault([1], "select pg_advisory_xact_lock(7)")
    gate = await forum.hold("select pg_advisory_xact_lock(7)")
    await change(db, None, "3")
    running = asyncio.create_task(page(patient))
    await until(lambda: db.fetchval("select count(*) from pg_locks where not granted"))
    await db.execute("set lock_timeout = '1ms'")
    await change(db, None, "3")
    await gate.execute("commit")
    assert (await running)["enqueued_count"] == 2
    assert await db.fetchval("select count(*) from scanner.catalog_inbox") == 2


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
async def test_a_writer_with_an_old_snapshot_does_not_abort(engine, db, level):
    await change(db, None)
    await page(engine)
    writer = await db.connect()
    await writer.execute(f"begin isolation level {level}; select from scanner.catalog")
    await page(engine)
    await change(writer, None)
    assert await writer.execute("commit") == "COMMIT"
    assert await drain(engine) == [1, 2, 2, 1]


async def test_writers_in_opposite_orders_do_not_wait_for_each_other(engine, forum):
    first, second = [await forum.hold("set local lock_timeout = '1ms'") for _ in range(2)]
    for writer, owner in [(first, "1"), (second, "2"), (first, "2"), (second, "1")]:
        await change(writer, owner)
    for writer in (first, second):
        await writer.execute("commit")
    await drain(engine)
    assert await forum.jobs() == [1, 2]


async def test_nonsense_neither_aborts_the_writer_nor_blocks_other_changes(engine, forum, db):
    huge = await db.fetchval("select string_agg(md5(n::text), '') from generate_series(1, 999) n")
    async with db.transaction():
        for profile in ("nobody", None, huge):
            await db.execute("select scanner.catalog_changed($1, '1')", profile)
        await change(db, "abc", "", "9" * 20, huge, huge[:2600], "404", "4")
    await drain(engine)
    assert await forum.jobs() == [4]
    assert await db.column("select scope_id from scanner.catalog") == []
    assert not await db.fetch("select from scanner.catalog_inbox where profile = 'forum'")


async def test_a_late_commit_is_delivered_and_a_rollback_is_not(engine, forum, db):
    late = await forum.hold("select scanner.catalog_changed('forum', '1')")
    undone = await forum.hold("select scanner.catalog_changed('forum', '3')")
    await change(db, "2")
    await drain(engine)
    await late.execute("commit")
    await undone.execute("rollback")
    await drain(engine)
    assert await queued(db) == [2, 1]


async def test_changes_in_mid_pass_cause_one_more_pass(engine, forum, db):
    await change(db, None)
    for _ in range(2):
        await page(engine)
        await change(db, None)
    await forum.add_members([6])
    assert await drain(engine) == [1, 2, 2, 2]
    assert await queued(db) == [1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6]
    assert await db.fetchval("select count(distinct request_key) from scanner.requests") == 1


@pytest.mark.parametrize(
    ("changes", "order"),
    [([None, "5", "1"], [1, 2, 5, 3, 4, 1, 5]), (["5", "1", None], [5, 1, 2, 1, 3, 4, 5])],
)
async def test_the_oldest_scope_starts_and_the_two_kinds_take_turns(engine, db, changes, order):
    await change(db, *changes)
    await drain(engine)
    assert await queued(db) == order


async def test_a_locked_scope_is_skipped_and_its_next_change_is_kept(engine, forum, db):
    await change(db, None)
    await page(engine)
    holder = await forum.hold("select from scanner.catalog for update")
    await change(db, None, "5")
    assert await drain(engine) == [1]
    await holder.execute("commit")
    await drain(engine)
    assert await queued(db) == [1, 2, 5, 3, 4, 5, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("scope", [None, "1"])
async def test_a_failing_scope_backs_off_and_recovers(engine, forum, db, scope):
    await change(db, scope)
    holder = await forum.hold("lock table members")
    assert (await page(engine))["outcome"] == "failed"
    await holder.execute("commit")
    row = await db.fetchrow("select * from scanner.catalog")
    assert row["attempts"] == 1 and "lock timeout" in row["last_error"]
    assert NOW + timedelta(seconds=1) <= row["next_attempt_at"] <= NOW + timedelta(seconds=2)
    await change(db, "4")
    assert await drain(engine) == [1]
    assert (await page(engine, 50, row["next_attempt_at"]))["outcome"] == "ok"
    assert (await queued(db))[:2] == [4, 1]
    assert await waiting(db) == 0


async def test_a_scope_lasts_until_every_owner_has_a_receipt_or_a_retry(engine, forum, db):
    await forum.fault([2])
    await forum.hold("select from members where id = 5 for update")
    await change(db, None)
    for left in (1, 1, 0):
        await page(engine)
        assert await waiting(db) == left
    assert await db.column("select owner_id::int from scanner.requests order by 1") == [1, 3, 4]
    retries = await forum.retries()
    assert {owner: row["reason"] for owner, row in retries.items()} == {2: "catalog", 5: "catalog"}


async def test_two_spellings_of_a_failing_owner_make_one_retry(engine, forum, db):
    await forum.fault([1])
    await change(db, "1", "01", "2")
    result = await catalog_page(engine.database, engine.binding, 50, scopes=10)
    assert result.error is None
    assert (await forum.jobs(), list(await forum.retries()), await waiting(db)) == ([2], [1], 0)
