"""Seeded databases, and the real command line pointed at them."""

import asyncio
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any, Self

import asyncpg

from scanner.db.sql import Sql, queries
from scanner.demo.application import Application
from scanner.demo.server import Server
from scanner.resources import SQL_DIR

ROOT = Path(__file__).parent.parent
SQL = queries("benchmarks", Path(__file__).parent)
SERVER_SETTINGS = {
    "fsync": "on",
    "shared_buffers": "4GB",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "max_locks_per_transaction": "2000",  # one contender takes every user's lock at once
    "autovacuum": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "log_line_prefix": "<%a> ",
}
_PATIENCE = 300  # seconds, after which a command or a wait has failed
_numbers = itertools.count(1)
Event = dict[str, Any]


@dataclass
class Process:
    popen: "subprocess.Popen[bytes]"
    log: Path
    seconds: float = 0.0
    memory: float = 0.0  # its peak in megabytes, if it was `watched`

    def events(self, name: str) -> list[Event]:
        lines = self.log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"event": "{name}"' in line]

    def pages(self) -> list[Event]:
        return [page for page in self.events("page") if page["examined"]]

    def peak_memory(self) -> float:
        """In megabytes; 0 once it has exited."""
        try:
            status = Path(f"/proc/{self.popen.pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return 0
        return sum(int(kib) * 1024 / 1e6 for kib in re.findall(r"VmHWM:\s*(\d+)", status))

    def moment(self, name: str, which: int) -> float:
        return datetime.fromisoformat(self.events(name)[which]["timestamp"]).timestamp()

    def require_running(self) -> None:
        if self.popen.poll() is not None:
            raise RuntimeError(self.log.read_text()[-2000:])

    async def ready(self) -> None:
        async def said_so() -> bool:
            return bool(self.events("ready"))

        await until(said_so, self, every=0.05)

    def finish(self, code: int | None) -> Self:
        """Wait for it to exit. `Popen.wait` with a timeout would poll, and blur the time."""
        began = time.perf_counter()
        watchdog = threading.Timer(_PATIENCE, self.popen.kill)
        watchdog.start()
        try:
            self.popen.wait()
            self.seconds = time.perf_counter() - began
        finally:
            watchdog.cancel()
            self.popen.kill()
        if code not in (None, self.popen.returncode):
            raise RuntimeError(f"exit {self.popen.returncode}: {self.log.read_text()[-2000:]}")
        return self


class Rig:
    """One database. `connect` makes it empty, and `create` seeds it for the stats profile."""

    def __init__(self, server: Server, parts: int, name: str = "parts", code: Path = ROOT) -> None:
        """Its commands are those of the scanner in the folder `code`."""
        self.code = code
        self.server, self.parts, self.name = server, parts, f"{name}_{next(_numbers)}"
        self.url = server.url(self.name)
        self._processes = 0

    async def connect(self) -> None:
        admin = await asyncpg.connect(self.server.url())
        await admin.execute(f"create database {self.name}")
        await admin.close()
        self.db = await asyncpg.connect(self.url, statement_cache_size=0)

    async def create(self) -> Self:
        await self.connect()
        await Application(self.db).create()
        await self.do(SQL["seed"].format(parts=str(self.parts)))
        for statement in ("reindex schema auth", "reindex schema public", "vacuum analyze"):
            await self.do(statement)
        self.scanner("install")
        await self.do("checkpoint")
        return self

    async def do(self, statement: Sql | str) -> float:
        began = time.perf_counter()
        await self.db.execute(str(statement))
        return time.perf_counter() - began

    async def value(self, name: str) -> Any:
        return await self.db.fetchval(str(SQL[name]))

    async def forget(self) -> None:
        await self.do(SQL["forget"])
        await self.do("vacuum user_stats_state, pr_snapshot_rollover, scanner.cursors")

    def profile(self, pattern: str = "^$", replacement: str = "") -> Path:
        """The stats profile with one change. No worker runs, so its hold is made never to hold."""
        folder = self.server.folder / "stats"
        shutil.copytree(SQL_DIR / "profiles" / "stats", folder, dirs_exist_ok=True)
        path = folder / "profile.toml"
        text = path.read_text().replace("count(*) > ", "count(*) > 1e9 + ")
        changed, count = re.subn(pattern, lambda _: replacement, text, flags=re.MULTILINE)
        assert count, pattern
        path.write_text(changed)
        return path

    def start(
        self, *arguments: str, profile: Path | None = None, level: str = "debug", name: str = ""
    ) -> Process:
        """Its connections show the `name` as their `application_name`."""
        self._processes += 1
        log = self.server.folder / f"{self.name}-{self._processes}.log"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SCANNER_", "PG"))}
        ours = {
            "SCANNER_DATABASE_URL": f"{self.url}?application_name={name}" if name else self.url,
            "SCANNER_PROFILE": str(profile or self.profile()),
            "SCANNER_HTTP_PORT": "0",
            "SCANNER_LOG_LEVEL": level,
            "PYTHONPATH": str(self.code),
        }
        with log.open("w") as output:
            popen = subprocess.Popen(
                [sys.executable, "-m", "scanner", *arguments],
                env=inherited | ours,
                cwd=self.server.folder,
                stdout=output,
                stderr=output,
            )
        return Process(popen, log)

    def scanner(self, *arguments: str, profile: Path | None = None, code: int = 0) -> Process:
        return self.start(*arguments, profile=profile).finish(code)

    async def watched(self, *arguments: str, profile: Path) -> Process:
        """Like `scanner`, but other tasks go on meanwhile, and its peak memory is noted."""
        process = self.start(*arguments, profile=profile)
        finishing = asyncio.ensure_future(asyncio.to_thread(process.finish, 0))
        try:
            while not finishing.done():
                process.memory = max(process.memory, process.peak_memory())
                await asyncio.wait([finishing], timeout=0.05)
        finally:
            process.popen.kill()
        return finishing.result()

    async def start_up(self, name: str, source: str, profile: Path | None = None) -> float:
        """A sweep of a paused profile starts, connects, reads its cursor and exits."""
        await self.db.execute(str(SQL["pause"]), name)
        runs = [
            self.scanner("sweep", "--source", source, profile=profile, code=1) for _ in range(3)
        ]
        await self.do(SQL["resume"])
        return median(process.seconds for process in runs)

    @asynccontextmanager
    async def daemon(
        self, *arguments: str, profile: Path | None = None, level: str = "debug", name: str = ""
    ) -> AsyncIterator[Process]:
        process = self.start("run", *arguments, profile=profile, level=level, name=name)
        try:
            yield process
        finally:
            process.popen.terminate()
            process.finish(None)


async def until(
    reached: Callable[[], Awaitable[bool]],
    *daemons: Process,
    every: float = 0.25,
    patience: float = _PATIENCE,
) -> None:
    """It fails at once if one of the `daemons` exits."""
    async with asyncio.timeout(patience):
        while not await reached():
            for daemon in daemons:
                daemon.require_running()
            await asyncio.sleep(every)
