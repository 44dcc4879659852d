"""The default pace, holds and the fuse, through real processes."""

import asyncio
import uuid

import pytest

from tests.support.forum import SOURCE
from tests.support.plans import explaining
from tests.support.standby import Standby
from tests.support.waiting import until

FLAG = {"name": "flag", "sql": "-- raised?\nselect exists (select from flag);"}
COMMITS = "select xact_commit from pg_stat_database where datname = $1 and xact_commit > $2 + 40"
WRITES = "select pg_snapshot_xmax(pg_current_snapshot())::text"


@pytest.fixture
def scanner(scanner):
    return scanner.use(pace=None, duty_cycle=1)


async def test_pages_run_back_to_back_and_grow_and_the_source_then_rests(forum, scanner):
    await forum.add_members(range(20000), broken=[19999])
    await forum.db.execute("insert into due select id, '2020-01-01Z' from members where id < 300")
    daemon = await scanner.daemon(scan_interval="1h", rollover_interval="1h", page_target="1s")
    await daemon.until_metric("scanner_cursor_sweep", 1)
    await daemon.until_metric("scanner_rollover_due", 0)
    assert await forum.jobs() == [*range(300), 19999]
    assert await daemon.metric("scanner_page_size", source="counts") > 500
    assert await daemon.metric("scanner_page_size", kind="rollover") > 25
    assert (await forum.cursor())["examined"] == 20000


async def test_other_work_does_not_wait_for_a_sweep(forum, scanner):
    await forum.add_members(range(100000))
    slow = "select id as owner from page where pg_sleep(0.005 + id * 0) is null"
    forum.profile(sources=[{**SOURCE, "check": slow}])
    daemon = await scanner.daemon()
    await until(lambda: daemon.metric("scanner_rows_examined_total"))
    await forum.db.execute("""
        select scanner.catalog_changed('forum', '1');
        insert into due values (2, '2020-01-01Z');
        insert into scanner.retries (profile, owner_id, reason, request_key)
        values ('forum', '3', 'manual', 'k')
    """)
    await forum.until_jobs([1, 2, 3])
    assert (await forum.cursor())["sweep"] == 0


@pytest.mark.parametrize("rollover", [{}, {"table": "due", "due": "next_at"}])
async def test_an_idle_daemon_writes_nothing(forum, scanner, rollover):
    await forum.add_members(range(10))
    forum.profile(rollover=rollover, holds=[{"name": "never", "sql": "select false"}])
    daemon = await scanner.daemon()
    await daemon.until_metric("scanner_cursor_sweep", 1)
    await daemon.until_metric("scanner_rollover_due", 0)
    observer = await forum.db.server_connection()

    # Every write, even a row lock, takes a transaction id.
    before = await observer.fetchval(WRITES)
    seen = await observer.fetchval(COMMITS, forum.db.name, -1000)
    await until(lambda: observer.fetchval(COMMITS, forum.db.name, seen))
    assert await observer.fetchval(WRITES) == before


async def test_a_hold_stops_pages_says_why_and_lifts_by_itself(forum, scanner):
    await forum.add_members(range(5), broken=[1])
    await forum.db.execute("create table flag as select 1 as raised")
    forum.profile(holds=[FLAG])
    daemon = await scanner.daemon()
    sweep, audit = (
        asyncio.create_task(scanner("sweep")),
        asyncio.create_task(scanner("audit", code=1)),
    )
    await daemon.until_metric("scanner_held", 1, hold="flag")
    assert "held by flag" in (await scanner("status")).stdout
    assert (await scanner("once", "scan")).json["held"] == ["flag"]
    assert ((await forum.cursor())["calls"], sweep.done(), audit.done()) == (0, False, False)

    await forum.db.execute("delete from flag")
    await asyncio.gather(sweep, audit)
    await daemon.until_metric("scanner_held", 0, hold="flag")
    assert await forum.jobs() == [1]
    assert (len(daemon.events("held")), len(daemon.events("hold lifted"))) == (1, 1)


@pytest.mark.parametrize(
    ("sql", "held", "error"),
    [
        ("select pg_sleep(60) is null", True, None),
        ("select count(*) > 5 from posts", True, None),  # locked, below
        ("select nope", False, "nope"),
        ("select 1", False, "true or false"),
        ("select true where false", False, None),
    ],
)
async def test_a_slow_hold_holds_and_a_broken_one_is_reported(forum, scanner, sql, held, error):
    forum.profile(holds=[{"name": "h", "sql": sql}])
    await forum.hold("lock posts")
    done = await scanner("status", "--json", max_replica_lag="OFF", statement_timeout="1s")
    (hold,) = done.json["profiles"][0]["holds"]
    assert hold["held"] is held
    assert error in hold["error"] and error in done.stderr if error else hold["error"] is None


async def test_replica_lag_holds_while_replay_is_paused(forum, scanner):
    await forum.add_members(range(5))
    with Standby(forum.db.server) as standby:
        replica = await forum.db.server_connection(standby)
        daemon = await scanner.daemon(max_replica_lag="500ms")
        await daemon.until_metric("scanner_cursor_sweep", 1)
        await replica.execute("select pg_wal_replay_pause()")

        async def held():
            await forum.db.execute("update members set post_count = 0")
            return await daemon.metric("scanner_held", hold="replica_lag")

        await until(held)
        await forum.db.execute("select scanner.catalog_changed('forum', '1')")
        await daemon.until_metric("scanner_catalog_pending_scopes", 1)
        assert await forum.jobs() == []
        await replica.execute("select pg_wal_replay_resume()")
        await until(lambda: _negated(held))
        await forum.until_jobs([1])


async def _negated(condition):
    return not await condition()


async def test_active_backends_hold_unless_the_role_cannot_see_them(forum, scanner):
    sleepers = [await forum.db.connect() for _ in range(2)]
    sleeping = [asyncio.create_task(c.execute("select pg_sleep(200)")) for c in sleepers]
    scanner.use(max_active_backends=1)
    assert (await scanner("once", "scan")).json["held"] == ["active_backends"]

    role = f"role_{uuid.uuid4().hex}"
    await forum.db.execute(f"create role {role} login password 'pw'")
    await scanner("install", "--grant", role)
    url = forum.db.url.replace(f"postgres:{forum.db.server.password}", f"{role}:pw")
    assert "GRANT pg_monitor" in (await scanner("status", database_url=url)).stdout
    assert "GRANT pg_monitor" in (await scanner("doctor", database_url=url, code=1)).stdout
    for task in sleeping:
        task.cancel()
    await asyncio.wait(sleeping)


async def test_the_fuse_pauses_one_source_until_it_is_resumed(forum, scanner):
    await forum.add_members(range(200), broken=[1, 2, 3, 60, 150])
    await forum.engine(sources=[{**SOURCE, "max_findings": 3}])
    await scanner("once", "scan")  # three findings are not too many
    assert "max_findings" in (await scanner("once", "scan", code=1)).json["error"]
    assert (await forum.jobs(), (await forum.cursor())["cursor_id"]) == ([1, 2, 3], "49")
    assert "counts is paused (fuse" in (await scanner("status")).stdout

    daemon = await scanner.daemon()
    await daemon.until_metric("scanner_fuse_blown", 1, source="counts")
    await scanner("resume", "--source", "counts")
    await forum.until_jobs([1, 2, 3, 60, 150])
    await daemon.until_metric("scanner_fuse_blown", 0)
    assert await daemon.stop() == 0
    done = await scanner("sweep", code=1)  # the next sweep has a new fuse
    assert "fuse" in done.stdout
    assert "source paused itself" in done.stderr


async def test_the_fuse_can_blow_on_a_sweeps_first_page(forum, scanner):
    await forum.add_members([1], broken=[1])
    forum.profile(sources=[{**SOURCE, "max_findings": 0}])
    await scanner("sweep", code=1)
    assert await forum.jobs() == []
    await scanner("resume", "--source", "counts")
    await scanner("sweep")
    assert await forum.jobs() == [1]


@pytest.mark.parametrize("value", ["0", "1.5", "nan", "lots"])
async def test_an_unusable_duty_cycle(cli, value):
    assert "--duty-cycle must" in (await cli("audit", "--duty-cycle", value, code=2)).stderr


async def test_a_check_that_needs_a_hash_join_gets_one(forum, monkeypatch):
    await forum.add_members(range(3000))
    await forum.db.execute("create table loose as select id from members; analyze")
    check = "select id as owner from page left join loose l using (id) where l.id is null"
    engine = await forum.engine(sources=[{**SOURCE, "check": check}])
    touched = explaining(monkeypatch)
    await engine.scan(500)
    assert touched["loose"] == 3000
