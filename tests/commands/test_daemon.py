"""The real process, with real signals."""

import json
import signal

from tests.support.database import TestDatabase
from tests.support.forum import SOURCE, Forum
from tests.support.waiting import until

GATE = "select pg_advisory_xact_lock(1)"


async def more_paused_pages(daemon):
    """Wait until the daemon has looked at the switch a few more times."""
    before = await daemon.metric("scanner_pages_total", outcome="paused") or 0

    async def looked():
        return (await daemon.metric("scanner_pages_total", outcome="paused") or 0) > before + 8

    await until(looked)


async def in_mid_page(forum, scanner):
    """A daemon whose repair is waiting on the connection that is given with it."""
    await forum.add_members([1], broken=[1])
    await forum.fault([1], GATE)
    gate = await forum.hold(GATE)
    daemon = await scanner.daemon(lock_timeout="1m", statement_timeout="1m", forked=False)
    await until(lambda: forum.db.fetchval("select count(*) from pg_locks where not granted"))
    return daemon, gate


async def test_it_does_all_four_kinds_of_work_and_shows_them(forum, scanner):
    await forum.add_members(range(120), broken=[3, 4])
    await forum.db.execute("insert into due values (5, '2020-01-01Z')")
    await forum.db.execute("select scanner.catalog_changed('forum', '6')")
    busy = await forum.hold("update members set post_count = 7 where id = 4")
    daemon = await scanner.daemon()
    await forum.until_jobs([3, 5, 6])
    await daemon.until_metric("scanner_retries", 1, profile="forum")
    await busy.execute("commit")
    await forum.until_jobs([3, 4, 5, 6])

    await daemon.until_metric("scanner_retries", 0)
    await daemon.until_metric("scanner_requests_total", 2, reason="drift", outcome="enqueued")
    await until(lambda: daemon.metric("scanner_coverage_age_seconds", source="counts"))
    assert await daemon.metric("scanner_rows_examined_total", source="counts") >= 120
    assert await daemon.metric("scanner_page_size", source="counts") == 50
    assert await daemon.metric("scanner_rollover_due") == 0
    assert await daemon.metric("scanner_catalog_pending_scopes") == 0
    assert await daemon.metric("scanner_database_up") == 1
    assert json.loads((await daemon.get("/status"))[1])["profiles"][0]["sources"][0]["sweep"] > 0
    assert await daemon.stop() == 0
    assert forum.db.server.password not in daemon.log.read_text()


async def test_a_pause_reaches_every_replica_and_survives_restarts(forum, scanner):
    await forum.add_members(range(10))
    first, second = await scanner.daemon(forked=False), await scanner.daemon()
    first.signal(signal.SIGUSR1)
    await second.until_metric("scanner_paused", 1)
    assert await first.stop() == 0
    third = await scanner.daemon()
    await more_paused_pages(second)

    calls = (await forum.cursor())["calls"]
    await forum.damage([2])
    await more_paused_pages(second)
    await more_paused_pages(third)
    assert ((await forum.cursor())["calls"], await forum.jobs()) == (calls, [])
    third.signal(signal.SIGUSR2)
    await forum.until_jobs([2])


async def test_sigterm_finishes_the_page(forum, scanner):
    daemon, gate = await in_mid_page(forum, scanner)
    daemon.signal(signal.SIGTERM)
    await until(lambda: daemon.events("stopping after the page in flight"))
    await gate.execute("commit")
    assert await daemon.process.wait() == 0
    assert (await forum.jobs(), (await forum.cursor())["calls"]) == ([1], 1)


async def test_a_second_signal_rolls_the_page_back(forum, scanner):
    daemon, _ = await in_mid_page(forum, scanner)
    daemon.signal(signal.SIGINT)
    await until(lambda: daemon.events("stopping after the page in flight"))
    daemon.signal(signal.SIGINT)
    assert await daemon.process.wait() == 0
    assert await forum.db.fetchval("select count(*) from pg_locks where not granted") == 0
    assert (await forum.jobs(), (await forum.cursor())["calls"]) == ([], 0)


async def test_a_source_whose_connection_is_always_killed_starves_no_other(forum, scanner):
    fatal = "select id as owner from page where pg_terminate_backend(pg_backend_pid())"
    forum.profile(sources=[{**SOURCE, "name": "fatal", "check": fatal}, SOURCE])
    await forum.add_members(range(200), broken=[199])
    daemon = await scanner.daemon()
    await forum.until_jobs([199])
    assert await daemon.metric("scanner_pages_total", source="fatal", outcome="failed") >= 1


async def test_it_outlives_the_database(own_server, engines, cli, tmp_path):
    db = TestDatabase(own_server, "postgres")
    await db.reconnect()
    forum = await Forum(db, tmp_path, engines).create()
    await forum.add_members(range(10))
    cli.use(database_url=db.url, profile=forum.profile(), pace="fixed")
    await cli("install")

    async def outage(daemon, number):
        own_server.stop("immediate")
        await until(lambda: daemon.answers("/readyz", 503))
        assert await daemon.answers("/healthz")
        assert await daemon.metric("scanner_database_up") == 0
        warned = len(daemon.events())
        daemon.signal(number)
        await until(
            lambda: any(
                "pause" in e["event"] or "resume" in e["event"] for e in daemon.events()[warned:]
            )
        )
        assert await daemon.metric("scanner_paused") == 1
        own_server.start()
        await db.reconnect()
        await until(lambda: daemon.answers("/readyz"))

    own_server.stop()
    daemon = await cli.daemon(wait_for="/healthz", forked=False)
    await until(lambda: daemon.events("waiting for the database"))
    own_server.start()
    await until(lambda: daemon.answers("/readyz"))

    await outage(daemon, signal.SIGUSR1)  # holds at once, and is stored later
    await until(lambda: db.fetchval("select count(*) from scanner.pauses"))
    await outage(daemon, signal.SIGUSR2)  # is not kept for later
    await forum.damage([4])
    await more_paused_pages(daemon)
    assert await forum.jobs() == []

    daemon.signal(signal.SIGUSR2)
    await forum.until_jobs([4])
    assert len(daemon.events("waiting for the database")) < 15
    db.close()


async def test_several_profiles_and_reloading_them(forum, scanner):
    await forum.add_members(range(5))
    daemon = await scanner.daemon(profile=forum.folder, forked=False)

    async def reload(event):
        before = len(daemon.events(event))
        daemon.signal(signal.SIGHUP)
        await until(lambda: len(daemon.events(event)) > before)

    only_two = {**SOURCE, "check": "select id as owner from page where id = 2"}
    forum.profile(name="second", sources=[only_two], rollover=None)
    await reload("reloaded")
    await forum.until_jobs([2])
    await daemon.until_metric("scanner_paused", 0, profile="second")

    refused = "reload failed; keeping the old profiles"
    forum.profile(sources=[{**SOURCE, "check": "select nope as owner from page"}])
    await reload(refused)
    (forum.folder / "forum.toml").write_text("name = ")
    await reload(refused)
    await forum.damage([3])
    await forum.until_jobs([2, 3])


async def test_one_source_can_be_paused_while_the_others_go_on(forum, scanner):
    await forum.engine(sources=[SOURCE, {**SOURCE, "name": "other"}])
    await forum.add_members([1], broken=[1])
    await scanner("pause", "--source", "counts")
    daemon = await scanner.daemon()
    await forum.until_jobs([1])
    await daemon.until_metric("scanner_source_paused", 1, source="counts")
    assert (await forum.cursor())["calls"] == 0
