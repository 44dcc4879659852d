"""A daemon with tenants that come and go, and with many profiles."""

import signal

from tests.declared.shop import write_profile
from tests.support.waiting import until
from tests.tenants.estate import BY_HAND, COUNT, OWNERS, WATCHED

JOBS = "select payload -> 'metadata' ->> 'schema', owner_id from scanner.outbox order by 1, 2"


async def series(daemon):
    _, text = await daemon.get("/metrics")
    return {line.rpartition(" ")[0] for line in text.splitlines() if line.startswith("scanner_")}


async def test_tenants_come_and_go_and_are_watched_without_a_restart(estate, db, cli):
    await estate.add("t_a")
    await estate.start(WATCHED)
    daemon = await cli.daemon(watch_interval="50ms", duty_cycle=1)
    await estate.add("t_b", "t_c")
    await until(lambda: estate.right("t_a", "t_b", "t_c"))
    await daemon.until_metric("scanner_tenants", 3, profile="shop", state="active")
    await daemon.until_metric("scanner_cursor_sweep", 1, profile="shop")
    assert await daemon.metric("scanner_rows_written_total", profile="shop") == 3
    assert not [name for name in await series(daemon) if "t_a" in name.partition("{")[2]]

    await db.execute("insert into t_b.likes (post_id) values (3)")
    await until(lambda: estate.right("t_b"))
    (cause,) = (await estate("causes", "--json")).lines
    assert (cause["profile"], cause["schema"], cause["drifted"]) == ("shop", "t_b", 1)
    assert await daemon.metric("scanner_findings_total", found_by="watch") == 1
    assert "The sum of 3 tenants" in (await daemon.get("/"))[1]

    await db.execute("drop schema t_c cascade")
    await daemon.until_metric("scanner_tenants", 2, profile="shop")
    await db.execute("drop schema t_a cascade")
    await estate.add("t_a", wrong=())
    await until(lambda: db.fetch("select from pg_trigger where tgrelid = 't_a.likes'::regclass"))
    daemon.signal(signal.SIGHUP)
    await until(lambda: daemon.events("reloaded"))
    await db.execute("insert into t_a.likes (post_id) values (1)")
    await until(lambda: estate.right("t_a"))
    assert await daemon.stop() == 0


async def test_a_table_that_is_dropped_under_a_daemon_fails_only_its_tenant(estate, db, cli):
    await estate.add("t_a", "t_b", wrong=())
    await estate.add("public")
    await db.execute("delete from public.likes")
    await estate.start(COUNT | {"every": "0s"})
    daemon = await cli.daemon(duty_cycle=1)
    await until(lambda: {e["schema"] for e in daemon.events("sweep finished")} == {"t_a", "t_b"})
    await db.execute("drop table t_b.likes; update t_a.posts set likes_count = 5")
    await daemon.until_metric("scanner_tenants", 1, state="failing")
    await until(lambda: estate.right("t_a"))
    assert await estate.counts("t_b") == [1, 1, 1]
    assert await daemon.metric("scanner_source_failures") > 0
    assert "t_b: posts failed" in (await estate("status")).stdout


async def test_a_role_that_cannot_make_triggers_still_sweeps_and_says_so(estate, db, cli):
    role = f"daemon_{db.name}"
    await db.execute(
        f"create role {role} login password 'x' in role pg_read_all_data, pg_write_all_data"
    )
    estate.declare(WATCHED, schemas="t_*")
    await estate("install", "--grant", role)
    await estate.add("t_a")
    url = f"postgresql://{role}:x@127.0.0.1:{db.server.port}/{db.name}"
    daemon = await cli.daemon(database_url=url)
    await until(lambda: estate.right("t_a"))
    await daemon.until_metric("scanner_watch_blind", 1)
    assert any("run `scanner install`" in e["event"] for e in daemon.events())
    await estate("install", "--schema", "t_a")
    await daemon.until_metric("scanner_watch_blind", 0)


async def test_signals_holds_rollover_and_catalog_changes_go_by_tenant(estate, db, cli):
    await estate.add("t_a", "t_b", wrong=())
    await db.execute("create table t_a.busy (); create table t_b.busy as select")
    hold = {"name": "busy", "sql": "select exists (select from busy)"}
    await estate.start(
        sources=[BY_HAND], owners=OWNERS, repair={"queue": "outbox"}, rollover={}, holds=[hold]
    )
    daemon = await cli.daemon(duty_cycle=1)

    async def jobs(schema, count):
        return [s for s, _ in await estate.rows(JOBS)].count(schema) == count

    await until(lambda: jobs("t_a", 3))
    await daemon.until_metric("scanner_held", 1, hold="busy")
    assert await jobs("t_b", 0)
    await db.execute("delete from t_b.busy")
    await until(lambda: jobs("t_b", 3))

    daemon.signal(signal.SIGUSR1)
    await until(lambda: db.fetchval("select count(*) = 3 from scanner.pauses"))
    await db.execute("select scanner.catalog_changed('shop')")
    daemon.signal(signal.SIGUSR2)
    await until(lambda: jobs("t_a", 6))
    await until(lambda: jobs("t_b", 6))


async def test_many_profiles_get_every_kind_of_work_without_waiting_for_their_turn(estate, db, cli):
    await estate.add("public", wrong=())
    (folder := cli.folder / "profiles").mkdir()
    for n in range(40):
        source = BY_HAND | {"name": f"counts{n}", "every": "1h"}
        keys = {"name": f"p{n:02}", "sources": [source], "owners": OWNERS}
        write_profile(folder / f"{n:02}.toml", repair={"queue": "outbox"}, **keys)
    cli.use(profile=folder)
    await cli("install")
    await cli("sweep")
    await db.execute("""
        select scanner.catalog_changed('p36', '1');
        insert into scanner.retries (profile, owner_id, reason, request_key)
        values ('p37', '2', 'manual', 'k');
        update scanner.cursors set last_finished_at = null where profile = 'p38';
        insert into scanner.rechecks
            (profile, source, by_row, subject, walk, attempts, due_at, created_at)
        values ('p39', 'counts39', false, '3', '', 0, now(), now());
        update posts set likes_count = 7 where id = 3
    """)
    # Only the first look comes before the test's time is up, and the turn is then the first's.
    daemon = await cli.daemon(
        scan_interval="1h", rollover_interval="1h", duty_cycle=1, log_level="debug"
    )
    outbox = "select profile, owner_id from scanner.outbox order by 1"
    wanted = [("p36", "1"), ("p37", "2"), ("p38", "3"), ("p39", "3")]

    async def delivered():
        return await estate.rows(outbox) == wanted

    await until(delivered)
    assert {page["profile"] for page in daemon.events("page")} <= {"p00", *dict(wanted)}
