"""A database of many tables, which `discover` shares out among processes."""

import asyncio
import os
import signal
from functools import partial
from pathlib import Path

import pytest

from tests.discover.steps import by_name, family, said
from tests.support.waiting import until

FAMILIES = 10
MANY = "".join(family(f"teams_{n}", f"goals_{n}", "goal_count", 60) for n in range(FAMILIES))
CONNECTIONS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and application_name like '%scanner%'
"""
on_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it reads /proc")


def children(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]


def has_ended(pid):
    """One whose parent was killed may be left for nobody to collect."""
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
async def held(db, scanner, tmp_path):
    """A run, its workers and its log, once each worker has met a hold that does not lift."""
    await db.execute(f"{MANY}; select pg_advisory_lock(1)")
    waiters = [await db.connect() for _ in range(5)]
    log = tmp_path / "log"
    with log.open("w") as output:
        arguments = ["discover", "--max-active-backends", 4]
        # A shell's background job ignores SIGINT, and so would all that it starts.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = await scanner.spawn(arguments, {}, stdout=output, stderr=output, preexec_fn=heed)
    await until(lambda: children(process))
    waiting = [asyncio.create_task(c.execute("select pg_advisory_lock_shared(1)")) for c in waiters]
    await until(lambda: log.read_text().count("more than 4 backends") == 3)
    yield process, children(process), log
    await db.execute("select pg_advisory_unlock(1)")
    await asyncio.gather(*waiting)


async def test_processes_give_the_output_of_one(db, scanner):
    await db.execute(f"""{MANY}
        update teams_3 set goal_count = goal_count + id % 3 - 1 where id % 7 = 0;
        alter table teams_5 add view_count integer;
        update teams_5 set view_count = abs(hashint4(id + 99)) % 1000
    """)
    shared, alone = await scanner("discover"), await scanner("discover", "--jobs", 1)
    assert shared.stdout == alone.stdout
    assert said(shared, "Found") == said(alone, "Found")
    assert shared.stdout.count("[[derived]]") == FAMILIES
    assert "teams_5.view_count" in shared.stdout


async def test_a_file_in_the_working_folder_is_not_taken_for_a_module(db, scanner):
    await db.execute(MANY)
    (scanner.folder / "numpy.py").write_text("raise SystemExit('imported')")
    assert len(by_name(await scanner("discover", "--json"))) == FAMILIES


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
async def test_no_worker_outlives_the_command(db, held, number):
    process, workers, log = held
    assert (len(workers), await db.fetchval(CONNECTIONS)) == (3, 3)
    for pid in workers:
        assert db.server.password.encode() not in Path(f"/proc/{pid}/cmdline").read_bytes()
    process.send_signal(number)
    assert await process.wait() == (130 if number == signal.SIGINT else -number)
    await until(lambda: all(map(has_ended, workers)))
    await until(lambda: db.fetchval(f"select ({CONNECTIONS}) = 0"))
    assert "Traceback" not in log.read_text()


@on_linux
async def test_a_worker_that_is_killed_fails_the_command(held):
    process, workers, log = held
    os.kill(workers[0], signal.SIGKILL)
    assert await process.wait() == 2
    assert all(map(has_ended, workers))
    assert "status -9. If memory ran out, give --jobs 1" in log.read_text()
    assert "Traceback" not in log.read_text() and "[[derived]]" not in log.read_text()


@on_linux
async def test_a_database_that_a_worker_loses_is_the_commands_error(db, held):
    process, _, log = held
    outside = await db.server_connection()
    await outside.execute(f"alter database {db.name} allow_connections false")
    await db.execute(CONNECTIONS.replace("count(*)", "pg_terminate_backend(pid)"))
    assert await process.wait() == 3, log.read_text()
    assert "Traceback" not in log.read_text()
