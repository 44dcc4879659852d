"""Work that has no natural bound, streams that nobody reads, and text that does not fit."""

import asyncio
import os
import signal
from datetime import UTC, datetime

import asyncpg
import pytest

from scanner.demo.server import free_port
from tests.support.forum import CHECK, SCHEMA, SOURCE, write_profile
from tests.support.process import Daemon
from tests.support.standby import Standby
from tests.support.waiting import until


@pytest.mark.parametrize(("owners", "skipped"), [(2000, 0), (100_001, 1)])
async def test_a_row_with_many_owners_is_delivered_or_refused(forum, scanner, owners, skipped):
    await forum.add_members([1, 2, 3], broken=[3])
    many = f"select generate_series(10, {owners + 9}) from page where id = 2"
    forum.profile(sources=[SOURCE | {"check": f"{CHECK} union all {many}"}])
    done = await scanner("sweep", code=None, statement_timeout="60s")
    # A page delivers 500 owners, and leaves the rest to retry pages.
    assert len(await forum.jobs()) + len(await forum.retries()) == 1 + owners * (not skipped)
    assert ("one row gives 100,001 findings; the limit is 100,000" in done.stderr) == bool(skipped)
    assert max(map(len, done.stderr.splitlines())) < 10_000


async def test_a_huge_detail_is_cut_short(forum, scanner):
    await forum.add_members(range(5))
    check = "select id as owner, repeat('x', 2000000) as detail from page"
    forum.profile(sources=[SOURCE | {"check": check}])
    (finding,) = (await scanner("audit", "--json", "--limit", 1, code=1)).lines
    assert len(finding["detail"]) < 2000 and "cut short" in finding["detail"]


async def test_a_stderr_that_nobody_reads_stops_nothing(forum, scanner):
    await forum.add_members([1])
    port, (unread, stderr) = free_port(), os.pipe()
    quick = {"scan_interval": "1ms", "rollover_interval": "1ms", "log_level": "debug"}
    process = await scanner.spawn(["run"], quick | {"http_port": port}, stderr=stderr)
    daemon = Daemon(process, port, forum.profile())
    await until(lambda: daemon.metric("scanner_log_lines_dropped_total"), timeout=120)
    await forum.damage([1])
    await forum.until_jobs([1])
    assert await daemon.answers("/healthz")
    daemon.signal(signal.SIGTERM)
    assert await asyncio.wait_for(process.wait(), 60) == 0
    os.close(unread)
    os.close(stderr)


async def test_any_text_can_be_printed_and_json_is_ascii(forum, db, cli):
    owner = "é\u009b\u202e\U0001f600 "
    await db.execute(
        "create table people (name varchar(20) primary key); create table got (é text)"
    )
    await db.execute("insert into people values ($1)", owner)
    source = {
        "name": "all",
        "table": "people",
        "check": "select name as owner, name as detail from page where name > 'é'",
    }
    repair = {"sql": "insert into got (é) select owner from request"}
    profile = forum.profile(
        owners={"table": "people"}, sources=[source], repair=repair, rollover=None
    )
    await cli.use(database_url=db.url, profile=profile)("install")
    await cli("request", owner)
    assert await db.column("table got") == [owner]
    await cli("sweep")
    await cli("pause", "--reason", owner)

    async def printed(*arguments):
        ascii_only = {"PYTHONIOENCODING": "ascii"}
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        stdout, stderr = await (await cli.spawn(arguments, {}, ascii_only, **pipes)).communicate()
        assert b"Traceback" not in stderr
        return stdout

    assert b"\\xe9" in await printed("audit")
    assert "'é'".encode() in await printed("sql")
    for command in ("audit", "status", "history"):
        done = await cli(command, "--json", code=None)
        assert done.stdout.isascii() and repr(owner) in repr(done.lines)


async def test_text_that_cannot_be_encoded_is_no_lost_connection(forum, db, cli):
    await db.execute("create table people (name text primary key)")
    profile = forum.profile(owners={"table": "people"}, sources=[], rollover=None)
    await cli.use(database_url=db.url, profile=profile)("install")
    for command in (("request", "\udcff"), ("pause", "--reason", "\udcff")):
        done = await cli(*command, code=None)
        assert done.code in (1, 2) and "lost the connection" not in done.stderr


async def test_audit_runs_a_page_again_after_a_recovery_conflict(own_server, cli, tmp_path):
    primary = await asyncpg.connect(own_server.url())
    await primary.execute(
        SCHEMA + "insert into members values (1, 9); create table gate (open boolean)"
    )
    own_server.settings["max_standby_streaming_delay"] = "0"
    # The check waits until the gate has a row, and meanwhile is in the way of any lock on it.
    waits = "select pg_sleep(case when exists (select from gate) then 0 else 60 end)"
    profile = write_profile(
        tmp_path, sources=[SOURCE | {"check": f"{CHECK} and ({waits}) is not null"}]
    )
    with Standby(own_server) as standby:
        watcher = await asyncpg.connect(standby.url())
        cli.use(database_url=standby.url(), profile=profile, statement_timeout="2m")
        audit = asyncio.create_task(cli("audit", "--json", code=1))
        sleeping = "select xact_start from pg_stat_activity where wait_event = 'PgSleep'"
        sleeping += " and xact_start > $1"
        seen = datetime(2000, 1, 1, tzinfo=UTC)
        for last in (False, False, False, False, True):
            seen = await until(lambda seen=seen: watcher.fetchval(sleeping, seen))
            await primary.execute(
                f"begin; lock gate; insert into gate select true where {last}; commit"
            )
        assert [finding["owner"] for finding in (await audit).lines] == ["1"]
        watcher.terminate()
    primary.terminate()
