"""Following a how-to as it is written: its files are saved, and its commands are run."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from scanner.demo.server import free_port
from tests.support.waiting import require, until

HOW_TO = Path(__file__).parents[2] / "docs/how-to"
# Each block has a shell of its own, and hands its variables on through this file.
_SCRIPT = "set -e; touch variables; . ./variables\n{}export -p >variables"


class Reader:
    """Whatever is still running at the end of its `async with` is killed."""

    def __init__(self, db, folder):
        self._db, self._folder, self._processes = db, folder, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for process in reversed(self._processes):
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    async def start_redis(self):
        port = free_port()
        program = require("redis-server")
        _, log = await self._start(f"{program} --bind 127.0.0.1 --port {port} --save ''")
        await until(lambda: "Ready to accept connections" in log.read_text())
        return f"redis://127.0.0.1:{port}"

    async def follow(self, page, env, *, failing, worker, before_worker):
        """Gives each command's exit code. Only the first block `failing` may fail, and it must.

        The block that starts with `worker` is left running.
        """
        env = env | {
            "SCANNER_DATABASE_URL": self._db.url,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        codes, output, text = [], "", (HOW_TO / page).read_text()
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
            if kind == "text":
                shown = [re.escape(part.strip()) for part in block.split("...")]
                assert re.search("(?s)" + ".*".join(shown), output), output
            elif kind != "sh":
                file = self._folder / block.split()[1]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(block)
            elif block.startswith(worker):
                await before_worker()
                await self._start(_SCRIPT.format(block), env)
            else:
                process, log = await self._start(_SCRIPT.format(block), env)
                expected = 1 if block == failing and 1 not in codes else 0
                codes.append(await process.wait())
                output = log.read_text()
                assert codes[-1] == expected, output
                assert self._db.server.password not in output
        return codes

    async def _start(self, script, env=None):
        log = self._folder / f"{len(self._processes)}.log"
        with log.open("w") as output:
            process = await asyncio.create_subprocess_shell(
                script,
                cwd=self._folder,
                env=env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._processes.append(process)
        return process, log
