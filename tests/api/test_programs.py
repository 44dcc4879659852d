"""The API in programs of its own, where the state of the whole process can be seen."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE

import pytest

from tests.api.conftest import COUNT, ENTRY, connections, declared
from tests.support.waiting import until


@pytest.fixture
async def start(cli):
    """Runs a script with every warning shown. It has `scanner`, `url` and `profile`."""

    async def start(script, url="", profile=""):
        script = f"import sys, scanner\nurl, profile = sys.argv[1:]\n{script}"
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-Wdefault", "-c", script, url, profile, stdout=PIPE, stderr=PIPE
        )
        cli.processes.append(process)
        return process

    return start


async def output(process):
    """What it printed, once it has ended well and with nothing on stderr."""
    stdout, stderr = await asyncio.wait_for(process.communicate(), 60)
    assert (process.returncode, stderr.decode()) == (0, "")
    return stdout.decode()


async def test_importing_loads_none_of_the_engine(start):
    script = """
for name in [name for name in sys.modules if name.startswith("scanner")]:
    print(name)
heavy = "asyncio asyncpg pydantic structlog aiohttp typer rich dotenv celery logging"
print(*set(heavy.split()) & set(sys.modules))
"""
    loaded = (await output(await start(script))).split()
    assert sorted(loaded) == ["scanner", "scanner.api", "scanner.errors", "scanner.plan"]


HOSTS = """
import asyncio, threading, uvloop
from concurrent.futures import ThreadPoolExecutor

def use():
    owners = [finding.owner for finding in scanner.audit(url, profile)]
    print(owners, scanner.sweep(url, profile).reported)

async def in_a_loop():
    loop = asyncio.get_running_loop()
    use()
    await asyncio.sleep(0)
    assert asyncio.get_event_loop() is loop

use()
asyncio.run(in_a_loop())
uvloop.run(in_a_loop())
asyncio.set_event_loop_policy(policy := uvloop.EventLoopPolicy())
asyncio.set_event_loop(own := policy.new_event_loop())
use()
assert asyncio.get_event_loop_policy() is policy and asyncio.get_event_loop() is own
own.close()
with ThreadPoolExecutor() as pool:
    pool.submit(use).result()
    audits = [pool.submit(list, scanner.audit(url, profile)) for _ in range(3)]
    assert [len(audit.result()) for audit in audits] == [1, 1, 1]
assert threading.active_count() == 1

def after_the_main_thread():
    threading.main_thread().join()
    use()
    print([thread.name for thread in threading.enumerate()])

threading.Thread(target=after_the_main_thread, name="late").start()
"""


async def test_it_works_in_a_script_a_loop_uvloop_and_a_thread(forum, db, start):
    await forum.add_members(range(10), broken=[4])
    profile = declared(forum.folder, ENTRY | {"action": "report"})
    await forum.engines.open(db, profile)
    quiet = "import warnings; warnings.filterwarnings('ignore', '.*[pP]olicy', DeprecationWarning)"
    lines = (await output(await start(quiet + HOSTS, db.url, profile))).splitlines()
    assert lines == ["['4'] 1"] * 6 + ["['MainThread', 'late']"]


STATE = """
import gc, logging, os, signal, threading, structlog

def state():
    return (
        logging.root.level, logging.root.handlers[:], logging.root.manager.disable,
        logging.getLoggerClass(), logging.getLogRecordFactory(), logging.getLogger("scanner").level,
        structlog.is_configured(), repr(structlog.get_config()),
        [signal.getsignal(number) for number in signal.valid_signals()],
        signal.pthread_sigmask(signal.SIG_BLOCK, []), signal.set_wakeup_fd(-1),
        sys.stdout, sys.stderr, sys.excepthook, sys.get_asyncgen_hooks(), dict(os.environ),
        gc.get_freeze_count(), threading.active_count(), len(os.listdir("/dev/fd")),
    )

def use():
    before = state()
    for finding in scanner.audit(url, profile):
        assert state()[:-2] == before[:-2]
    assert scanner.sweep(url, profile).retries == 1
    assert state() == before

use()  # it has a warning to log, and nowhere to log it
signal.signal(signal.SIGINT, print)
structlog.configure(processors=[lambda *_: sys.exit("the program's structlog was used")])
logging.basicConfig(stream=sys.stdout, format="%(name)s %(levelname)s %(message)s")
print("configured")
use()
"""


async def test_it_prints_nothing_and_leaves_logging_and_signals_alone(forum, db, start):
    await forum.add_members(range(10), broken=[4])
    await forum.fault([4])
    await forum.engine()
    (forum.folder / ".env").write_text("SCANNER_PAGE_SIZE=5\nOTHER=1\n")
    first, *logged = (await output(await start(STATE, db.url, forum.profile()))).splitlines()
    assert first == "configured"
    assert logged
    assert all(line.startswith("scanner WARNING not delivered") for line in logged)


ABANDONED = """
import os, warnings
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
findings = scanner.audit(url.replace("127.0.0.1", "localhost"), profile)
first = next(findings)
if not os.fork():
    findings.close()
    os._exit(0)
assert os.wait()[1] == 0
print(first.owner, [next(findings) for _ in range(100)][-1].owner)
"""


async def test_an_audit_may_be_abandoned_at_exit_or_in_a_forked_child(forum, db, start):
    await forum.add_members(range(5000), broken=range(5000))
    assert await output(await start(ABANDONED, db.url, declared(forum.folder))) == "0 100\n"


INTERRUPTED = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
for call in (lambda: list(scanner.audit(url, profile)), lambda: scanner.sweep(url, profile)):
    try:
        call()
    except KeyboardInterrupt:
        print("threads:", threading.active_count(), flush=True)
        signal.sigwait([signal.SIGUSR1])
"""


async def test_ctrl_c_cancels_the_statement_and_leaves_nothing(forum, db, start, monkeypatch):
    async def sleeping():
        return await db.fetchval(
            "select count(*) from pg_stat_activity"
            " where datname = current_database() and wait_event = 'PgSleep'"
        )

    async def gone():
        return not await connections(db)

    await forum.add_members([1], broken=[1])
    slow = {"post_count": f"({COUNT}) + (select 0 from pg_sleep(100))"}
    profile = declared(forum.folder, ENTRY | {"columns": slow})
    await forum.engines.open(db, profile)
    await forum.engines.aclose()
    monkeypatch.setenv("SCANNER_STATEMENT_TIMEOUT", "200s")
    process = await start(INTERRUPTED, db.url, profile)
    for _ in ("audit", "sweep"):
        await until(sleeping)
        process.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(process.stdout.readline(), 20) == b"threads: 1\n"
        await until(gone, timeout=20)
        process.send_signal(signal.SIGUSR1)
    assert await output(process) == ""
    assert await db.column("select post_count from members") == [99]
