"""The image's command as PID 1 on a read-only root, with the profile and job of the manifests."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from scanner.demo.server import free_port
from tests.deploy.container import CMD, HEALTHCHECK, STOPSIGNAL, Container
from tests.deploy.programs import ROOT, passed
from tests.support.database import Databases
from tests.support.waiting import until

KUBERNETES = ROOT / "deploy/kubernetes"
APPLICATION = """
create table authors (id int primary key);
create table author_stats (author_id int primary key);
insert into authors select generate_series(1, 5);
create role scanner_daemon login password 'daemon' in role pg_monitor;
grant select on authors to scanner_daemon;
grant select, insert on author_stats to scanner_daemon;
"""


def pid_1(engine):
    """The id that the container's first process has on the machine."""
    return int(Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text())


def documented_pause():
    """What the docs tell Docker, Compose and Kubernetes to run in the container."""
    page = (ROOT / "docs/operate/deploying.md").read_text().partition("## Sending signals")[2]
    rows = re.findall(r"^\| (?:Docker|Compose|Kubernetes) \| `(.*)` \|", page, re.MULTILINE)
    assert len(rows) == 3
    # `docker kill` would switch the restart policy off.
    assert [row for row in rows if " exec " not in row] == []
    [command] = {re.split(r"scanner (?:-- )?", row, maxsplit=1)[1] for row in rows}
    return command


@pytest.fixture
async def db(own_server):
    """Roles belong to the whole server, so this database has a server to itself."""
    async with Databases(own_server) as databases:
        db = await databases.create()
        await db.execute(APPLICATION)
        yield db


@pytest.fixture
def container(db, tmp_path):
    (profiles := tmp_path / "profiles").mkdir()
    profiles.chmod(0o755)
    Path(shutil.copy(KUBERNETES / "profile.toml", profiles)).chmod(0o644)
    url = f"postgresql://scanner_daemon:daemon@127.0.0.1:{db.server.port}/{db.name}"
    return Container(
        tmp_path,
        profiles,
        SCANNER_PROFILE=str(profiles),
        SCANNER_DATABASE_URL=url,
        SCANNER_HTTP_HOST="127.0.0.1",
        SCANNER_HTTP_PORT=str(free_port()),
    )


async def test_as_pid_1_on_a_read_only_root_it_repairs_and_obeys_signals(container, db, tmp_path):
    log = tmp_path / "log"
    job = yaml.safe_load((KUBERNETES / "install.yaml").read_text())["spec"]["template"]["spec"]
    with container.run(job["containers"][0]["args"], log, SCANNER_DATABASE_URL=db.url) as install:
        assert install.wait(60) == 0, log.read_text()

    with container.run(CMD, log) as engine:

        async def repaired():
            assert engine.poll() is None, log.read_text()
            return await db.fetchval("select count(*) = 5 from author_stats")

        await until(repaired)
        pid = pid_1(engine)
        status = Path(f"/proc/{pid}/status").read_text()
        assert f"\nNSpid:\t{pid}\t1\n" in status
        assert "\nUid:\t10001\t10001" in status
        assert "\nCapEff:\t0000000000000000\n" in status
        mounts = [line.split() for line in Path(f"/proc/{pid}/mounts").read_text().splitlines()]
        assert {m[1] for m in mounts if "ro" not in m[3].split(",")} == {"/proc", "/dev/null"}
        passed(container.exec(pid, *HEALTHCHECK))

        def send(name):
            passed(container.exec(pid, *shlex.split(documented_pause().replace("USR1", name))))

        def paused():
            report = json.loads(passed(container.exec(pid, "scanner", "status", "--json")))
            return report["profiles"][0]["paused"]

        # The kernel discards a signal for PID 1 that has no handler.
        send("USR1")
        await until(paused)
        send("USR2")
        await until(lambda: not paused())
        send("HUP")
        await until(lambda: '"reloaded"' in log.read_text())
        os.kill(pid, STOPSIGNAL)
        assert engine.wait(30) == 0, log.read_text()
    assert "Traceback" not in log.read_text()


async def test_the_stop_signal_ends_a_command_that_is_not_the_daemon(container, db, tmp_path):
    log = tmp_path / "log"
    other = await db.connect()
    await other.execute("begin; lock table authors")
    patient = {"SCANNER_LOCK_TIMEOUT": "60s", "SCANNER_STATEMENT_TIMEOUT": "60s"}
    with container.run(["audit"], log, **patient) as engine:

        async def waiting():
            assert engine.poll() is None, log.read_text()
            return await db.fetchval("select count(*) from pg_locks where not granted")

        await until(waiting)
        os.kill(pid_1(engine), STOPSIGNAL)
        assert engine.wait(30) == 130, log.read_text()
