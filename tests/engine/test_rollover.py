"""The due page, on a due table that belongs to the application."""

import json
from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.installed

NOW = datetime(2030, 3, 10, 23, 30, tzinfo=UTC)
MIDNIGHT = datetime(2030, 3, 11, tzinfo=UTC)


async def enrol(forum, days_late):
    await forum.add_members(days_late)
    rows = [(owner, NOW - timedelta(days=days)) for owner, days in days_late.items()]
    await forum.db.executemany("insert into due values ($1, $2)", rows)
    return await forum.engine()


async def due_row(db, owner):
    return await db.fetchrow(
        "select next_at, attempts, last_error from due where member_id = $1", owner
    )


async def test_owners_go_in_order_of_due_time_and_then_key(forum, db):
    engine = await enrol(forum, {10: 1, 9: 1, 30: 2, 1: 0, 2: -0.001})
    for _ in range(5):
        await engine.rollover(limit=1, now=NOW)
    assert await db.column("select member_id from jobs order by id") == [30, 9, 10, 1]


@pytest.mark.parametrize(("limit", "taken"), [(0, 0), (10, 10), (1000, 25)])
async def test_a_page_keeps_to_its_limit(forum, limit, taken):
    engine = await enrol(forum, dict.fromkeys(range(30), 1))
    assert (await engine.rollover(limit=limit, now=NOW))["examined_count"] == taken
    assert await forum.jobs() == list(range(taken))


async def test_a_locked_due_row_is_skipped_until_it_is_free(forum):
    engine = await enrol(forum, {1: 1, 2: 1, 3: 1})
    holder = await forum.hold("select from due where member_id = 1 for update")
    assert (await engine.rollover(limit=2, now=NOW))["ok"]
    assert await forum.jobs() == [2, 3]
    await holder.execute("commit")
    await engine.rollover(now=NOW)
    assert await forum.jobs() == [1, 2, 3]


async def test_days_of_downtime_make_one_request_for_the_day_in_utc(forum, db):
    await db.execute(f"alter database {db.name} set timezone = 'Pacific/Auckland'")
    engine = await enrol(forum, {1: 9})
    for _ in range(2):
        await engine.rollover(now=NOW)
    (job,) = await db.fetch("select * from jobs")
    assert (job["reason"], job["request_key"]) == ("rollover", "rollover:2030-03-10")
    assert json.loads(job["metadata"]) == {"maintenance_anchor_date": "2030-03-10"}
    assert await due_row(db, 1) == (MIDNIGHT, 0, None)
    await engine.rollover(now=MIDNIGHT)
    assert await db.column("select request_key from scanner.requests") == ["rollover:2030-03-11"]


async def test_a_failure_stays_on_the_due_row_and_backs_off(forum, db):
    engine = await enrol(forum, {1: 1, 2: 1})
    await forum.fault([1])
    now = NOW
    for attempt, seconds in enumerate([1, 2, 4], start=1):
        result = await engine.rollover(now=now)
        assert (result["ok"], result["failed_count"]) == (False, 1)
        assert (await engine.rollover(now=now))["outcome"] == "idle"
        next_at, attempts, error = await due_row(db, 1)
        assert attempts == attempt and "no repair today" in error
        assert seconds <= (next_at - now).total_seconds() <= 1.5 * seconds
        now = next_at
    assert (await forum.jobs(), await forum.retries()) == ([2], {})
    await db.execute("delete from faults")
    assert (await engine.rollover(now=now))["ok"]
    assert await due_row(db, 1) == (MIDNIGHT, 0, None)


async def test_a_busy_owner_stays_on_the_due_row(forum, db):
    engine = await enrol(forum, {1: 1, 2: 1})
    await forum.hold("select from members where id = 1 for update")
    assert (await engine.rollover(now=NOW))["busy_count"] == 1
    assert "busy" in (await due_row(db, 1))["last_error"]
    assert (await forum.jobs(), await forum.retries()) == ([2], {})


@pytest.mark.parametrize(("declared", "cleared"), [("", None), ("not null default ''", "")])
async def test_a_due_table_with_plain_names_and_a_short_error(forum, db, declared, cleared):
    await db.execute(f"""
        create table days (
            owner integer unique, midnight timestamptz, attempts smallint,
            error varchar(9) {declared}
        );
        insert into days values (1, '-infinity'), (2, '-infinity'), (null, '-infinity'), (3, null)
    """)
    await forum.add_members([1, 2, 3])
    await forum.fault([2])
    columns = {"owner": "owner", "due": "midnight", "attempts": "attempts", "error": "error"}
    engine = await forum.engine(rollover={"table": "days", **columns})
    assert (await engine.rollover(now=NOW)).get("error") is None
    rows = await db.fetch("select attempts, error from days where owner < 3 order by owner")
    assert rows == [(0, cleared), (1, "no repair")]
