"""What must hold for the first user, on the reference application."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from scanner.store.pauses import set_paused
from tests.support.waiting import until

SOURCES = ["sessions", "parts", "rollups", "owners"]
NOON = datetime(2030, 5, 5, 12, tzinfo=UTC)
WRITE_LOCK = "select pg_advisory_xact_lock(user_write_lock_key($1))"
CHANGE = "update exercise set load_factor = load_factor + 1 where "
PROGRESS = ("scanner.cursors", "scanner.retries", "scanner.requests", "stats_jobs")
FOUND_BY = {
    "missing_day": "sessions",
    "missing_rollup": "parts",
    "stale_stats": "rollups",
    "no_stats": "rollups",
    **dict.fromkeys(("missing_bootstrap", "missing_rollover", "missing_header"), "owners"),
    **dict.fromkeys(("wrong_count", "oversized_header"), "owners"),
}


async def test_the_last_of_1001_users_is_reached_by_the_21st_page(stats):
    await stats.db.execute("select sign_up(seeded_id(n::text)) from generate_series(1, 1000) n")
    last = UUID(int=2**128 - 1)
    await stats.db.execute("insert into auth.users values ($1)", last)
    for _ in range(20):
        await stats.page("owners")
    assert await stats.requested() == []
    assert (await stats.page("owners")).finished_sweep
    assert await stats.requested() == [last]
    cursor = "select calls, examined from scanner.cursors where source = 'owners'"
    assert tuple(await stats.db.fetchrow(cursor)) == (21, 1001)


async def test_sources_take_turns_under_a_frozen_clock(stats):
    await stats.users(5)
    assert [(await stats.engine.scan(2, NOON))["source"] for _ in range(16)] == SOURCES * 4


async def test_each_kind_of_damage_is_found_and_repaired(stats):
    assert set(await stats.app.kinds_of_damage()) == set(FOUND_BY)
    users = await stats.users(12, sessions=21)
    written = await stats.dump("session", "session_exercise_part", "session_set", "auth.users")
    for who, (kind, source) in zip(users, FOUND_BY.items(), strict=False):
        await stats.db.execute("truncate stats_jobs")
        await stats.sweep()
        assert await stats.requested() == []
        await stats.inflict(kind, who)
        assert await stats.wrong() == {who}, kind
        await stats.sweep(source, size=100)
        assert await stats.requested("drift") == [who], kind
        await stats.app.drain()
        assert await stats.wrong() == set(), kind
    after = await stats.dump("session", "session_exercise_part", "session_set", "auth.users")
    assert after == written


async def test_a_snapshot_from_days_ago_is_not_damage(stats):
    await stats.users(3)
    for table in ("pr_snapshot_headers", "pr_snapshot_summaries"):
        await stats.db.execute(f"update {table} set anchor_date = anchor_date - 5")
    await stats.db.execute("update pr_snapshot_rollover set next_refresh_at = '2020-01-01Z'")
    await stats.sweep()
    assert await stats.requested() == []


@pytest.mark.parametrize("ending", ["cancel", "terminate", "rollback"])
async def test_an_aborted_page_leaves_nothing(stats, ending):
    broken, busy, _ = await stats.users(3)
    await stats.inflict("missing_header", broken)
    await stats.inflict("missing_header", busy)
    await stats.hold(WRITE_LOCK, busy)
    # The page stops at its last statement, after its job, receipt and retry are written.
    await stats.db.execute("""
        create function linger() returns trigger language plpgsql as
        'begin perform pg_sleep(60); return new; end';
        create trigger linger before update on scanner.cursors execute function linger()
    """)
    before = await stats.dump(*PROGRESS)
    page = asyncio.create_task(stats.page("owners"))
    asleep = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    pid = await until(lambda: stats.db.fetchval(asleep))
    if ending == "rollback":
        page.cancel()
        await asyncio.wait([page])
    else:
        await stats.db.execute(f"select pg_{ending}_backend($1)", pid)
        assert not (await page).ok
    await stats.db.execute("drop trigger linger on scanner.cursors")
    assert await stats.dump(*PROGRESS) == before
    await stats.page("owners")
    assert await stats.requested() == [broken]


async def test_locked_cursors_and_scopes_are_skipped(stats):
    first, second = await stats.users(2)
    await stats.hold("select from scanner.cursors where source = 'sessions' for update")
    assert (await stats.engine.scan())["source"] == "parts"

    await stats.db.execute(CHANGE + "name = 'Exercise 0'")
    await stats.engine.rollover(size=1)
    await stats.hold("select from scanner.catalog for update")
    await stats.db.execute(CHANGE + "user_id = $1", first)
    await stats.fan_out()
    assert await stats.requested() == [first, first]
    assert second not in await stats.requested()


async def test_a_row_that_commits_behind_the_cursor_is_found_next_sweep(stats):
    await stats.users(4)
    late = await stats.hold("insert into auth.users values ($1)", UUID(int=0))
    await stats.page("owners", 2)
    await late.execute("commit")
    await stats.sweep("owners")
    assert await stats.requested() == []
    await stats.sweep("owners")
    assert await stats.requested() == [UUID(int=0)]


async def test_a_late_or_pruned_catalog_change_is_still_fanned_out(stats):
    early, late, _ = await stats.users(3)
    slow = await stats.hold(CHANGE + "user_id = $1", late)
    await stats.db.execute(CHANGE + "user_id = $1", early)
    await stats.fan_out()
    await slow.execute("commit")
    await stats.db.execute("delete from exercise_catalog_changes")
    await stats.fan_out()
    assert await stats.requested("catalog") == [early, late]
    assert await stats.wrong() == {early, late}
    await stats.app.drain()
    assert await stats.wrong() == set()


async def test_a_change_in_mid_pass_reaches_those_left_behind(stats):
    users = await stats.users(6)
    await stats.db.execute(CHANGE + "name = 'Exercise 0'")
    await stats.engine.rollover(size=4)
    await stats.app.drain()
    await stats.db.execute(CHANGE + "user_id is null")
    await stats.fan_out(size=4)
    assert await stats.requested("catalog") == sorted(users * 2)
    await stats.app.drain()
    assert await stats.wrong() == set()


async def test_busy_and_failing_users_are_retried(stats):
    writing, queueing, failing, fine = users = await stats.users(4)
    for who in users:
        await stats.inflict("missing_rollup", who)
    await stats.db.execute(
        f"alter table stats_jobs add constraint no check (user_id <> '{failing}')"
    )
    other = await stats.hold(WRITE_LOCK, writing)
    await other.execute("select pg_advisory_xact_lock(stats_queue_lock_key($1))", queueing)
    assert (await stats.page("parts")).finished_sweep
    assert await stats.requested() == [fine]
    retries = "select owner_id::uuid from scanner.retries order by 1"
    assert await stats.db.column(retries) == [writing, queueing, failing]

    await other.execute("commit; alter table stats_jobs drop constraint no")
    assert (await stats.engine.scan(now=NOON))["retry"]["enqueued_count"] == 3
    assert (await stats.db.column(retries), await stats.requested()) == ([], users)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
async def test_rollover_on_each_side_of_utc_midnight(stats, cli, zone):
    await stats.users(1)
    await stats.db.execute(f"alter database {stats.db.name} set timezone = '{zone}'")
    await stats.db.execute("update pr_snapshot_rollover set next_refresh_at = '2030-05-05Z'")
    cli.use(database_url=stats.db.url)
    for now, day, due in [
        ("05T23:59:59.999", "05", 6),
        ("05T23:59:59.999", "05", 6),
        ("06T00:00:00", "06", 7),
    ]:
        await cli("once", "rollover", "--now", f"2030-05-{now}Z", env={"TZ": zone})
        job = await stats.db.fetchrow("select * from stats_jobs order by id desc")
        assert job["request_key"] == f"rollover:2030-05-{day}"
        assert json.loads(job["metadata"]) == {"maintenance_anchor_date": f"2030-05-{day}"}
        stored = await stats.db.fetchval("select next_refresh_at from pr_snapshot_rollover")
        assert stored == datetime(2030, 5, due, tzinfo=UTC)
    assert len(await stats.requested()) == 2


async def test_a_rollover_gives_a_new_generation_and_keeps_the_last(stats):
    await stats.users(1)
    tables = ("pr_snapshot_headers", "pr_snapshot_summaries")
    first = [f"(select *, xmin from {table} where generation = 1)" for table in tables]
    success = "select snapshot_generation, last_success_at from pr_snapshot_rollover"
    before, (_, succeeded) = await stats.dump(*first), await stats.db.fetchrow(success)

    await stats.engine.rollover(now=NOON)
    assert tuple(await stats.db.fetchrow(success)) == (1, succeeded)
    await stats.app.drain()
    generation, later = await stats.db.fetchrow(success)
    assert (generation, await stats.dump(*first)) == (2, before)
    assert later > succeeded
    offsets = "select anchor_date - current_date from pr_snapshot_headers where generation = 2"
    assert sorted(await stats.db.column(offsets)) == [-1, 0, 1]


async def test_nothing_moves_while_paused(stats):
    users = await stats.users(3)
    await stats.inflict("no_stats", users[0])
    await stats.db.execute(CHANGE + "user_id = $1", users[1])
    tables = (*PROGRESS, "scanner.catalog_inbox", "pr_snapshot_rollover")
    before = await stats.dump(*tables)
    await set_paused(stats.engine.database, ["stats"], True)
    assert (await stats.engine.scan())["paused"]
    assert (await stats.engine.rollover(now=NOON + timedelta(days=1)))["paused"]
    assert await stats.dump(*tables) == before

    await set_paused(stats.engine.database, ["stats"], False)
    await stats.sweep()
    await stats.fan_out()
    await stats.app.drain()
    assert await stats.wrong() == set()


async def test_orphaned_rollups_do_not_make_healthy_parts_look_broken(stats):
    healthy, broken = await stats.users(2)
    await stats.db.execute(
        "insert into user_exercise_session_rollups"
        " select seeded_id(n::text), $1, $1, current_date, 0, 0, 0, '-infinity'"
        " from generate_series(1, 500) n",
        healthy,
    )
    await stats.inflict("missing_rollup", broken)
    await stats.sweep("parts", size=5)
    assert await stats.requested() == [broken]


async def test_a_deep_queue_holds(stats, cli):
    (who,) = await stats.users(1)
    fill = "select enqueue_stats_job($1, 'full', 'save') from generate_series(1, 2001)"
    await stats.db.execute(fill, who)
    cli.use(database_url=stats.db.url)
    assert (await cli("once", "scan")).json["held"] == ["queue_deep"]
    await stats.app.drain()
    assert "held" not in (await cli("once", "scan")).json
