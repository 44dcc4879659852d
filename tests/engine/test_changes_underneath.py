"""Migrations, wrong clocks and a database that takes no writes, while the scanner runs."""

import asyncio
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from scanner.daemon.service import Service
from scanner.demo.server import free_port
from scanner.plan import lookups
from scanner.settings import Settings
from tests.declared.shop import write_profile
from tests.engine.steps import GATE, stopped_at_gate, visit
from tests.support.lanes import catalog_page
from tests.support.plans import explaining
from tests.support.waiting import until

GOT = {"sql": "insert into got select owner::text from request"}


async def owners_engine(forum, kind):
    await forum.db.execute(f"create table o (id {kind} primary key); create table got (owner text)")
    engine = await forum.engine(
        lock_timeout="60s", owners={"table": "o"}, sources=[], repair=GOT, rollover=None
    )
    await forum.db.execute("insert into o values (7); select scanner.catalog_changed('forum', '7')")
    assert (await engine.rollover())["catalog"]["enqueued_count"] == 1
    await forum.db.execute("delete from got")
    return engine


@pytest.mark.parametrize("when", ["between pages", "in mid-page"])
@pytest.mark.parametrize(
    ("old", "new", "owner"),
    [("integer", "bigint", "5000000000"), ("numeric(10, 0)", "numeric(12, 2)", "7.25")],
)
async def test_no_owner_is_dropped_or_rounded_after_its_type_changes(forum, old, new, owner, when):
    engine = await owners_engine(forum, old)
    change = (
        f"alter table o alter id type {new}; insert into o values ({owner});"
        f"select scanner.catalog_changed('forum', '{owner}')"
    )
    page = catalog_page(engine.database, engine.binding, 50, scopes=50)
    if when == "between pages":
        await forum.db.execute(change)
        await page
    else:
        await forum.db.execute(f"""
            create function wait() returns trigger language plpgsql
                as $$ begin execute '{GATE}'; return null; end $$;
            create trigger wait after delete on scanner.catalog_inbox execute function wait();
            select scanner.catalog_changed('forum', '{owner}')
        """)
        async with stopped_at_gate(forum, page):
            await forum.db.execute(change.rpartition(";")[0])
    assert await forum.db.column("select owner from got") == [owner]


async def test_a_fraction_is_not_the_owner_that_it_would_round_to(forum):
    engine = await owners_engine(forum, "numeric(10, 0)")
    await forum.db.execute("select scanner.catalog_changed('forum', '7.25')")
    assert (await engine.rollover())["catalog"]["examined_count"] == 1
    assert await forum.db.column("select owner from got") == []


async def test_a_declared_value_is_not_rounded_to_its_old_scale(db, engines, tmp_path):
    await db.execute(
        "create table t (id integer primary key, n numeric(6, 1)); insert into t values (1), (2)"
    )
    entry = {"table": "t", "columns": {"n": "1.25"}}
    engine = await engines.open(db, write_profile(tmp_path / "t.toml", entry))
    await engine.scan(1)
    await db.execute("alter table t alter n type numeric(7, 2)")
    await engine.scan(1)
    assert await db.column("select n::text from t order by id") == ["1.30", "1.25"]


async def test_a_dropped_index_fails_the_source_at_its_next_page(forum):
    await forum.add_members([1])
    await forum.db.execute("insert into posts (member_id) select 1 from generate_series(1, 9)")
    source = {"name": "posts", "table": "posts", "check": "select 1 as owner from page where false"}
    engine = await forum.engine(sources=[source | {"key": "id"}])
    assert (await visit(engine, 2)).ok
    await forum.db.execute("alter table posts drop constraint posts_pkey")
    assert "CREATE UNIQUE INDEX" in (await visit(engine, 2)).error
    cursor = await forum.cursor("posts")
    assert (cursor["failures"], cursor["cursor_id"]) == (1, "2")


async def test_a_busy_or_failing_owner_makes_the_scanner_forget_nothing(forum, monkeypatch):
    await forum.add_members([1, 2], broken=[1, 2])
    await forum.fault([2])
    await forum.hold("select from members where id = 1 for update")
    engine = await forum.engine()
    assert not (await visit(engine)).ok
    monkeypatch.setattr(lookups, "read_table", None)
    assert (await visit(engine)).count("busy", "failed") == 2


async def test_a_database_that_takes_no_writes_is_not_ready(forum, db, scanner):
    await forum.add_members([1])
    daemon = await scanner.daemon()
    await db.execute(f"""
        alter database {db.name} set default_transaction_read_only = on;
        select pg_terminate_backend(pid) from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid()
    """)

    async def says_why():
        status, text = await daemon.get("/readyz")
        return status == 503 and "default_transaction_read_only" in text

    await until(says_why)
    assert "forum: stopped (no page can commit" in (await scanner("status")).stdout
    await db.execute(f"alter database {db.name} reset default_transaction_read_only")
    await forum.damage([1])
    await forum.until_jobs([1])


async def test_a_running_connection_that_turns_read_only_is_noticed(own_server, cli, tmp_path):
    connection = await asyncpg.connect(own_server.url())
    await connection.execute("create table t (id integer primary key, n integer)")
    profile = write_profile(tmp_path / "t.toml", {"table": "t", "columns": {"n": "1"}})
    await cli.use(database_url=own_server.url(), profile=profile)("install")
    daemon = await cli.daemon()
    await connection.execute("alter system set default_transaction_read_only = on")
    await connection.execute("select pg_reload_conf()")
    await connection.close()
    await until(lambda: daemon.answers("/readyz", 503))


async def test_times_stored_under_a_clock_in_the_future_stop_no_work(forum, db, scanner):
    await forum.add_members([1, 2], broken=[2])
    await forum.fault([2])
    forum.profile(
        rollover={},
        repair={"sql": "insert into jobs (member_id, reason) select owner, reason from request"},
    )
    for call in ("scan", "rollover"):
        await scanner("once", call, "--now", "2099-01-01", code=1)
    await db.execute("delete from faults; delete from jobs")
    await forum.damage([1])
    (status,) = (await scanner("status", "--json")).json["profiles"]
    assert (
        status["sources"][0]["coverage_age_seconds"],
        status["retries"]["oldest_age_seconds"],
    ) == (None, 0)

    daemon = await scanner.daemon(pace="auto")
    asked = "select count(distinct (member_id, reason)) = 4 from jobs"
    await until(lambda: db.fetchval(f"{asked} having not exists (select from scanner.retries)"))
    assert daemon.events("stored times were in the future")
    assert (await scanner("status", "--json")).json["profiles"][0]["sources"][0][
        "coverage_age_seconds"
    ] >= 0


async def test_a_call_with_a_past_clock_resets_nothing(forum, db, scanner):
    await forum.add_members([1])
    forum.profile(rollover={})
    await scanner("once", "rollover")
    before = await db.fetch("table scanner.rollovers")
    await scanner("once", "rollover", "--now", "2020-01-01")
    assert (await db.fetch("table scanner.rollovers"), await forum.jobs()) == (before, [1])


async def test_a_step_back_of_the_clock_stops_no_tick(forum, monkeypatch):
    await forum.add_members([1])
    engine = await forum.engine()
    monkeypatch.setattr(Service, "_listen_for_signals", lambda _: None)
    settings = Settings(_env_file=None, http_port=free_port(), pace="fixed", scan_interval=0.05)
    service = Service(settings, engine.database, [engine.binding])
    running = asyncio.create_task(service.run())
    await until(lambda: service._state.ready and not service._worker._line)
    # This is how the scheduler's jobs stand once the clock has gone back a day.
    for job in service._scheduler.get_jobs():
        job.modify(next_run_time=datetime.now(UTC) + timedelta(days=1))
    await until(lambda: not service._worker._line)
    for _ in range(2):  # a page in flight might find the first
        await forum.db.execute("delete from jobs")
        await forum.damage([1])
        await forum.until_jobs([1])
    service._stop()
    await running


async def test_single_changes_on_a_fresh_install_read_in_proportion(forum, monkeypatch):
    await forum.add_members(range(2000))
    await forum.db.execute("analyze members")
    engine = await forum.engine(
        repair={"sql": "insert into jobs (member_id) select owner from request"}
    )
    await forum.db.execute("select scanner.catalog_changed('forum', id::text) from members")
    touched = explaining(monkeypatch)
    for _ in range(3):
        touched.clear()
        assert (await catalog_page(engine.database, engine.binding, 50, scopes=50)).examined == 50
        assert max(touched.values()) <= 5000, touched


@pytest.mark.parametrize("backlog", [150, 600])
@pytest.mark.parametrize("declared", [False, True])
async def test_a_backlog_with_no_statistics_is_probed_by_key(forum, monkeypatch, backlog, declared):
    await forum.add_members(range(backlog), broken=range(backlog))
    entry = {"table": "members", "columns": {"post_count": "0"}, "max_findings": "off"}
    engine = await forum.engine(**({"derived": [entry], "sources": []} if declared else {}))
    holder = await forum.hold("select from members for update")
    for _ in range(2):
        await visit(engine, backlog // 2)
    await holder.execute("rollback")
    touched = explaining(monkeypatch)
    assert (await visit(engine, 100)).examined == 100
    control = {name: touched[name] for name in ("retries", "rechecks", "marks", "requests")}
    assert max(control.values()) <= 400 + backlog, control
