"""`takeover` and `handback`, with real pg_cron."""

import asyncio
import json

import pytest

from tests.support.cron import OLD_TABLES, OLD_WORLD, ROLLOVER, SCAN, cron_server
from tests.support.database import TestDatabase
from tests.support.stats import Stats
from tests.support.waiting import until

JOBS = "select jobid, jobname, schedule, active, command from cron.job order by 1"
LAST_LOOK = (
    "select query_start from pg_stat_activity where application_name = 'scanner' and state = 'idle'"
)
ACTIVE = "select jobname from cron.job where active"


@pytest.fixture
async def stats(engines, cli):
    with cron_server() as server:
        db = TestDatabase(server, "postgres")
        await db.reconnect()
        stats = await Stats.create(db, engines)
        stats.all = await stats.users(6)
        await db.execute(OLD_WORLD)
        cli.use(database_url=db.url)
        yield stats
        db.close()


async def test_work_in_progress_is_carried_over_and_the_jobs_come_back_as_they_were(stats, cli):
    db, users = stats.db, stats.all
    await db.execute("select cron.alter_job(2, active := false)")
    jobs, old = await db.fetch(JOBS), await stats.dump(*OLD_TABLES)
    assert f"{SCAN} must not run beside" in (await cli("doctor", code=1)).stdout

    done = await cli("takeover")
    assert "RPC" in done.stdout and "fixed" in done.stdout
    assert await db.column(ACTIVE) == ["unrelated"]
    await cli("doctor")
    assert await db.column("select job_id from scanner.requests") == ["12"]
    assert "1 retries and 1 catalog scopes" in (await cli("handback", code=1)).stderr

    await stats.inflict("missing_header", users[1])  # behind the cursor
    await stats.inflict("missing_header", users[2])
    assert (await stats.page("owners")).examined == 4
    cursor = "select calls, examined, sweep from scanner.cursors where source = 'owners'"
    assert tuple(await db.fetchrow(cursor)) == (41, 904, 8)
    await stats.engine.scan()
    await stats.fan_out()
    assert await stats.requested("drift") == [users[2]]
    assert await stats.requested("catalog") == users[4:]
    metadata = await db.fetchval("select metadata from stats_jobs where user_id = $1", users[0])
    assert json.loads(metadata) == {"maintenance_anchor_date": "2030-01-01"}

    await cli("takeover")  # a repeat forgets nothing, and brings nothing again
    await db.execute("select cron.alter_job(1, schedule := '1 1 1 1 1')")
    await cli("handback")
    assert (await db.fetch(JOBS), await stats.dump(*OLD_TABLES)) == (jobs, old)

    assert "retries: 1 carried over" in (await cli("takeover")).stdout
    await cli("handback", "--force")
    assert await db.fetch(JOBS) == jobs


async def test_refusals_change_nothing_and_the_daemon_is_loud(stats, cli):
    db = stats.db
    daemon = await cli.daemon()
    await daemon.until_metric("scanner_cron_job_active", 2)
    assert len(daemon.events("a cron job is still active")) == 2

    await db.execute("alter table stats_maintenance_retries rename last_error to problem")
    assert "takeover.retries" in (await cli("takeover", code=2)).stderr
    await db.execute(
        "drop table stats_maintenance_retries; update cron.job set jobname = 'x' where jobid = 2"
    )
    assert f"no cron job named {ROLLOVER}" in (await cli("takeover", code=2)).stderr
    assert len(await db.column(ACTIVE)) == 3

    await db.execute(f"update cron.job set jobname = '{ROLLOVER}' where jobid = 2")
    assert "retries: no old table" in (await cli("takeover")).stdout
    await daemon.until_metric("scanner_cron_job_active", None)


async def test_it_waits_for_a_run_in_flight(stats, cli):
    # Over a client connection, a run goes on after its job is switched off.
    db, server = stats.db, stats.db.server
    await db.execute("""
        create table gate (open boolean);
        create function old_scan() returns void language plpgsql as $$ begin
            while not exists (select from gate) loop perform pg_sleep(0.05); end loop;
            update stats_maintenance_cursors set sweep = 99;
        end $$;
        select cron.alter_job(1, '@reboot', 'select old_scan()');
        update cron.job set nodename = '127.0.0.1'
    """)
    server.stop()
    server.settings["cron.use_background_workers"] = "off"
    server.start()
    await db.reconnect()
    await until(
        lambda: db.fetchval("select pid from pg_stat_activity where wait_event = 'PgSleep'")
    )

    takeover = asyncio.create_task(cli("takeover"))
    await until(lambda: db.fetchval("select not active from cron.job where jobid = 1"))
    looks = set()

    async def looked_often():
        looks.update(await db.column(LAST_LOOK))
        return len(looks) > 10 or takeover.done()

    await until(looked_often)
    assert not takeover.done()
    await db.execute("insert into gate values (true)")
    await takeover
    assert await db.fetchval("select sweep from scanner.cursors where source = 'owners'") == 99
