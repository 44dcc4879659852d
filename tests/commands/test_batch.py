"""`audit`, `sweep` and `request`."""

import asyncio
import os
import pty

import pytest

from tests.support.forum import CHECK, SOURCE
from tests.support.standby import Standby
from tests.support.waiting import until

DETAILED = CHECK.replace("as owner", "as owner, jsonb_build_object('n', 1e30 + p.id) as detail")
BROKEN = {**SOURCE, "name": "broken", "check": "select nope as owner from page"}


async def test_audit_needs_no_install_and_writes_nothing(forum, cli):
    await forum.add_members(range(2500), broken=[0, 1200, 2499])
    profile = forum.profile(sources=[{**SOURCE, "check": DETAILED}])
    cli.use(database_url=forum.db.url, profile=profile)
    done = await cli("audit", "--json", code=1)
    assert done.lines == [
        {"profile": "forum", "source": "counts", "owner": str(n), "detail": {"n": 10**30 + n}}
        for n in (0, 1200, 2499)
    ]
    assert "2,500 rows examined, 3 findings" in done.stderr
    assert "\x1b" not in done.stderr
    assert await forum.jobs() == []
    assert await forum.db.fetchval("select to_regnamespace('scanner')") is None

    forum.profile()
    assert (await cli("audit", "--limit", 2, code=1)).stdout == (
        "forum\tcounts\t0\nforum\tcounts\t1200\n"
    )
    await forum.db.execute("update members set post_count = 0")
    assert (await cli("audit")).stdout == ""


async def test_audit_prints_findings_before_it_ends(forum, cli):
    await forum.add_members(range(30000), broken=[0])
    check = CHECK + "or (p.id = 29999 and pg_advisory_xact_lock(1) is null)"
    gate = await forum.hold("select pg_advisory_xact_lock(1)")
    settings = {"profile": forum.profile(sources=[{**SOURCE, "check": check}])}
    settings |= {"database_url": forum.db.url, "lock_timeout": "1m", "statement_timeout": "1m"}
    process = await cli.spawn(["audit"], settings, stdout=asyncio.subprocess.PIPE)
    assert await process.stdout.readline() == b"forum\tcounts\t0\n"
    await gate.execute("commit")
    assert await process.wait() == 1


async def test_audit_works_on_a_standby(forum, cli):
    await forum.add_members(range(5), broken=[3])
    with Standby(forum.db.server) as standby:
        cli.use(database_url=standby.url(forum.db.name), profile=forum.profile())
        assert (await cli("audit", "--json", code=1)).json["owner"] == "3"
        await cli("doctor")


async def test_audit_goes_on_past_a_failing_source_and_never_calls_it_clean(forum, cli):
    await forum.add_members([1])
    cli.use(database_url=forum.db.url, profile=forum.profile(sources=[BROKEN, SOURCE]))
    done = await cli("audit", code=1)
    assert "forum/broken: 0 rows examined, 0 findings; failed: column" in done.stderr
    assert "forum/counts: 1 rows examined" in done.stderr
    await cli("audit", "--source", "COUNTS")
    assert "did you mean counts?" in (await cli("audit", "--source", "count", code=2)).stderr


@pytest.mark.parametrize("command", ["audit --json", "sweep", "request --all"])
async def test_a_terminal_gets_a_bar_and_a_pipe_only_results(forum, scanner, command):
    await forum.add_members(range(10), broken=[3])
    ours, theirs = pty.openpty()
    process = await scanner.spawn(
        command.split(), {}, {"TERM": "xterm"}, stdout=asyncio.subprocess.PIPE, stderr=theirs
    )
    stdout, _ = await process.communicate()
    os.set_blocking(ours, False)
    assert b"100%" in os.read(ours, 1 << 20)
    assert (stdout.count(b"\n"), stdout.count(b"\x1b")) == (1, 0)
    os.close(ours)
    os.close(theirs)


async def test_sweep_does_not_count_a_sweep_that_began_before_it(forum, scanner):
    await scanner("sweep")  # with no data there is nothing to wait for
    await forum.add_members(range(100))
    await scanner("once", "scan")
    await forum.damage([0])
    assert "1 repairs requested" in (await scanner("sweep")).stdout
    assert (await forum.jobs(), (await forum.cursor())["sweep"]) == ([0], 2)


async def test_sweep_tries_each_due_retry_once(forum, scanner):
    await forum.add_members(range(5))
    await forum.fault([2])
    await forum.db.execute(
        "insert into scanner.retries (profile, owner_id, reason, request_key)"
        " values ('forum', '1', 'manual', 'a'), ('forum', '2', 'manual', 'a')"
    )
    assert "1 waiting for a retry" in (await scanner("sweep", code=1)).stdout
    assert (await forum.jobs(), (await forum.retries())[2]["attempts"]) == ([1], 2)


async def test_sweep_reports_paused_and_failed_sources_and_does_the_rest(forum, scanner):
    await forum.add_members([1], broken=[1])
    await forum.engine(sources=[BROKEN, {**SOURCE, "name": "resting"}, SOURCE])
    await scanner("pause", "--source", "resting")
    done = await scanner("sweep", code=1)
    assert "broken failed" in done.stdout
    assert "resting is paused" in done.stdout
    assert await forum.jobs() == [1]
    assert "resting is still paused" in (await scanner("resume")).stdout
    await scanner("resume", "--source", "resting")

    forum.profile(sources=[{**SOURCE, "name": "broken"}, {**SOURCE, "name": "resting"}])
    await forum.db.execute("update scanner.cursors set next_attempt_at = now() + interval '1h'")
    await scanner("sweep")


async def test_sweep_waits_for_a_cursor_that_another_scanner_has(forum, scanner):
    await forum.add_members([1], broken=[1])
    other = await forum.hold("select from scanner.cursors for update")
    sweep = asyncio.create_task(scanner("sweep"))
    connected = "select count(*) from pg_stat_activity where application_name = 'scanner'"
    await until(lambda: forum.db.fetchval(f"select ({connected}) > 1"))
    await other.execute("commit")
    await sweep
    assert await forum.jobs() == [1]


async def test_request(forum, scanner):
    await forum.add_members(range(-1, 5))
    await scanner("request", "--", "1", " 01\r", "-1")
    await scanner("request", "1")
    assert await forum.jobs() == [-1, 1, 1]
    assert await forum.db.column("select distinct reason from jobs") == ["manual"]

    assert "has no '77'" in (await scanner("request", 2, 77, code=2)).stderr
    assert "invalid input" in (await scanner("request", 2, "x'); --", code=2)).stderr
    await scanner("request", code=2)
    await scanner("request", 77, "--orphans")
    await forum.hold("select from members where id = 2 for update")
    await scanner("request", 2, code=1)
    await scanner("pause")
    assert "were not requested" in (await scanner("request", 3, code=1)).stdout
    assert (await forum.jobs(), list(await forum.retries())) == ([-1, 1, 1, 77], [2])


async def test_request_all(forum, scanner):
    await forum.add_members(range(1500))
    await scanner("request", "--all")
    assert await forum.jobs() == list(range(1500))
