"""The real CLI behind a pooler that drops parameters, and stopped at its worst moments."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

from tests.rollout.test_worked_case import LEDGER, PARAMETER, READERS, VOLUME, Case
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import until

STALL = """
create function stall() returns trigger language plpgsql as $$
begin perform pg_advisory_xact_lock(7); return null; end $$;
create constraint trigger stall after insert on supabase_migrations.schema_migrations
    initially {when} for each row execute function stall();
select pg_advisory_lock(7);
"""
WAITING = "select pid from pg_locks where not granted"
BEFORE = ["20260101000000"]
VERSIONS = pytest.mark.parametrize("version", ["pinned", "newest"])


@pytest.fixture
async def case():
    async with Case() as case:
        yield case


async def go_through_a_pooler(case):
    databases = f"postgres = host=127.0.0.1 port={case.server.port}"
    settings = "pool_mode = session\nignore_startup_parameters = options"
    port = await case.enter_async_context(pgbouncer(case.server, databases, settings))
    case.arguments[case.arguments.index("--local-port") + 1] = port


@pytest.mark.parametrize("earlier", [{}, {"20260115000000_earlier.sql": "select 1"}])
async def test_a_dropped_parameter_fails_before_anything_is_applied(case, tmp_path, earlier):
    await case.set_up(tmp_path, more=earlier)
    await go_through_a_pooler(case)
    done = await case.roll_out("--evidence", tmp_path / "evidence.json", code=1)
    assert f"{VOLUME.name} needs {PARAMETER}, which does not reach the database" in done.stderr
    evidence = json.loads((tmp_path / "evidence.json").read_text())
    assert evidence["verdict"] == "failed" and PARAMETER in evidence["failures"][0]
    assert (await case.db.column(LEDGER), await case.seen()) == (BEFORE, {})


async def stalled(case, when):
    await case.db.execute(STALL.format(when=when))
    pipe = asyncio.subprocess.PIPE
    process = await case.cli.spawn(case.arguments, {}, case.env, stdout=pipe, stderr=pipe)
    return process, await until(lambda: case.db.fetchval(WAITING))


async def assert_nothing_commits(case, process, backend, cause):
    _, stderr = await process.communicate()
    assert f"{cause}. Still pending: {VOLUME.name}, {READERS.name}" in stderr.decode()
    assert not await case.db.fetch("select from pg_stat_activity where pid = $1", backend)
    await case.db.execute("select pg_advisory_unlock(7); select pg_advisory_xact_lock(7)")
    assert (await case.db.column(LEDGER), await case.seen()) == (BEFORE, {})


@VERSIONS
@pytest.mark.parametrize("when", ["immediate", "deferred"], ids=["ledger insert", "commit"])
async def test_an_interruption_after_the_last_statement(case, tmp_path, version, when):
    await case.set_up(tmp_path, version)
    process, backend = await stalled(case, when)
    process.send_signal(signal.SIGINT)
    await assert_nothing_commits(case, process, backend, "was interrupted")


async def test_a_cli_that_is_killed_during_a_commit(case, tmp_path):
    await case.set_up(tmp_path, "newest")
    wrapper, pid = tmp_path / "bin/supabase", Path(f"{case.calls}.pid")
    wrapper.write_text(wrapper.read_text().replace("\nexec ", f"\necho $$ > '{pid}'\nexec "))
    process, backend = await stalled(case, "deferred")
    os.killpg(int(pid.read_text()), signal.SIGKILL)
    await assert_nothing_commits(case, process, backend, "exit code -9")


@VERSIONS
@pytest.mark.parametrize(
    ("tail", "reason"), [("vacuum session;", "VACUUM"), ("commit;", "its own BEGIN, COMMIT")]
)
async def test_a_file_that_is_left_half_applied_is_named(case, tmp_path, version, tail, reason):
    await case.set_up(tmp_path, version, tail=f"{tail} select 1 / 0;")
    plan = await case.cli(*(word for word in case.arguments if word != "--apply"), env=case.env)
    done = await case.roll_out(code=1)
    for text in (plan.stdout, done.stdout, done.stderr):
        assert f"{VOLUME.name} has {reason}" in text and "partly applied" in text
    assert (await case.db.column(LEDGER), await case.seen()) == (BEFORE, {"volume": "on"})
