"""The Django how-to, followed as it is written, with a real Redis and a real Celery worker."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from scanner.demo.server import free_port
from tests.support.waiting import require, until

HOW_TO = Path(__file__).parents[2] / "docs/how-to/django.md"


@pytest.fixture
async def shell(tmp_path):
    """Starts a script, and gives its process and its log. Its group is killed at the end."""
    processes = []

    async def start(script, env=None):
        log = tmp_path / f"{len(processes)}.log"
        with log.open("w") as output:
            process = await asyncio.create_subprocess_shell(
                script, cwd=tmp_path, env=env, stdout=output, stderr=output, start_new_session=True
            )
        processes.append(process)
        return process, log

    yield start
    for process in reversed(processes):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def test_the_django_how_to(db, shell, tmp_path):
    port = free_port()
    _, log = await shell(f"{require('redis-server')} --bind 127.0.0.1 --port {port} --save ''")
    await until(lambda: "Ready to accept connections" in log.read_text())
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "CELERY_"))} | {
        "SCANNER_DATABASE_URL": db.url,
        "BROKER_URL": f"redis://127.0.0.1:{port}",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        # The reader has none of our other plugins, which take seconds to load.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "pytest_django.plugin",
    }
    # Each block has a shell of its own, and hands its variables on through this file.
    script = "set -e; touch variables; . ./variables\n{}export -p >variables"
    codes, output = [], ""
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", HOW_TO.read_text(), re.S | re.M):
        if kind == "text":
            shown = [re.escape(part.strip()) for part in block.split("...")]
            assert re.search("(?s)" + ".*".join(shown), output), output
        elif kind != "sh":
            file = tmp_path / block.split()[1]
            file.parent.mkdir(exist_ok=True)
            file.write_text(block)
        elif block.startswith("celery"):
            assert await db.column("select post_count from forum_member") == [1]
            await shell(script.format(block), env)
        else:
            process, log = await shell(script.format(block), env)
            codes.append(await process.wait())
            output = log.read_text()
            assert codes[-1] == (1 if block == "python -m pytest -vv\n" else 0), output
            assert db.server.password not in output
    assert codes == [0, 1, 0, 0, 0]
    assert await db.column("select post_count from forum_member") == [0]
