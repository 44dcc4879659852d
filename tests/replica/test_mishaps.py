"""A standby that lags, cancels, restarts, is promoted, or never was one."""

import asyncio

from tests.support.waiting import until
from tests.tenants.estate import BY_HAND, COUNT, OWNERS, WATCHED

ALWAYS = COUNT | {"every": "0s"}
DAMAGE = "update posts set likes_count = 9 where id = 1"


def held_for(daemon, words):
    return any(words in event["reason"] for event in daemon.events("held"))


async def test_paused_replay_holds_sweeps_and_says_so_while_watching_goes_on(pair, db, cli):
    await pair.add("public", wrong=())
    await pair.open("select", WATCHED | {"every": "0s"})
    daemon = await cli.daemon(max_replica_lag="1s")
    await pair.until_swept()
    await pair.pause_replay()
    await db.execute(DAMAGE)
    await daemon.until_metric("scanner_held", 1, hold="replica")
    assert held_for(daemon, "more than 1s behind: its replay is paused")
    assert "replay is paused" in (await pair("status", max_replica_lag="1s")).stdout
    sweeps = await pair.sweeps()

    await db.execute("insert into likes (post_id) values (3)")
    await until(lambda: db.fetchval("select likes_count = 2 from posts where id = 3"))
    assert await pair.sweeps() == sweeps

    await pair.resume_replay()
    await until(lambda: pair.right("public"))
    await daemon.until_metric("scanner_held", 0, hold="replica")


async def test_the_sweep_command_waits_for_all_that_was_committed_before_it(pair, db):
    await pair.add("public", wrong=())
    await pair.open("select", COUNT)
    await pair.pause_replay()
    await db.execute(DAMAGE)
    sweep = asyncio.create_task(pair("sweep"))
    await until(lambda: pair.on_standby(
        "select count(*) from pg_stat_activity where application_name = 'scanner'"
    ))  # fmt: skip
    await pair.resume_replay()
    await sweep
    assert await pair.right("public")


async def test_a_recovery_conflict_is_tried_again(pair, db, cli):
    await pair.add("public")
    await db.execute("create table gate (shut boolean); insert into gate values (true)")
    check = BY_HAND["check"] + " and (select count(pg_sleep(20)) from gate where shut) = 0"
    await pair.open("select", sources=[BY_HAND | {"check": check}], owners=OWNERS)
    daemon = await cli.daemon(statement_timeout="60s")
    sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    await until(lambda: pair.on_standby(sleeping))
    await db.execute("truncate gate")

    await until(lambda: db.fetchval("select sweep from scanner.cursors"))
    assert await db.fetchval("select sweep_findings from scanner.cursors") == 1
    assert "conflict with recovery" in daemon.events("the replica cut a page short")[0]["error"]
    assert not daemon.events("page failed")


async def test_a_standby_that_is_down_holds_sweeps_until_it_is_back(pair, db, cli):
    await pair.add("public", wrong=())
    await pair.open("select", ALWAYS)
    daemon = await cli.daemon()
    await pair.until_swept()
    pair.standby.stop("immediate")
    await db.execute(DAMAGE)
    await daemon.until_metric("scanner_held", 1, hold="replica")
    await until(lambda: held_for(daemon, "cannot reach the replica"))
    assert await daemon.answers("/readyz") and not await pair.right("public")
    assert "cannot reach the replica" in (await pair("doctor", code=1)).stdout
    assert (await pair("once", "scan", code=None)).json["held"] == ["replica"]

    pair.standby.start()
    await until(lambda: pair.right("public"))
    assert pair.standby.password not in daemon.log.read_text()


async def test_a_promoted_standby_is_read_no_more(pair, db, cli):
    await pair.add("public", wrong=())
    await pair.open("select", ALWAYS)
    daemon = await cli.daemon()
    await pair.until_swept()
    pair.standby.promote()
    await until(lambda: held_for(daemon, "it was promoted"))
    sweeps = await pair.sweeps()
    await daemon.until_metric("scanner_held", 1, hold="replica")
    assert "it was promoted" in (await pair("sweep", code=2)).stderr
    assert await pair.sweeps() == sweeps


async def test_a_url_of_something_else_is_refused(pair, db, own_server):
    await pair.add("public")
    await pair.open("select", COUNT)
    wrong = {
        own_server.url(): "another cluster",
        pair.standby.url("postgres"): "names another database: postgres",
        db.url: "is the primary itself",
        pair.standby.url("missing"): "does not exist",
        pair.standby.url(db.name).replace(pair.standby.password, "hunter2"): "password",
        "mysql://root:hunter2@127.0.0.1/shop": "the replica URL",
    }
    for url, words in wrong.items():
        refused = (await pair("sweep", code=2, replica_url=url)).stderr
        assert words in refused and "hunter2" not in refused
        done = await pair("doctor", code=None, replica_url=url)
        assert done.code and words in done.stdout + done.stderr
    assert await pair.counts("public") == [1, 9, 1] and await pair.sweeps() == 0
