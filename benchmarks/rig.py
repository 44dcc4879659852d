"""Seeded databases, and the real command line pointed at them."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import asyncpg

from scanner.db.sql import Sql, queries
from scanner.demo.application import Application
from scanner.demo.server import Server
from scanner.resources import SQL_DIR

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
}
Event = dict[str, Any]


@dataclass
class Process:
    popen: "subprocess.Popen[bytes]"
    log: Path
    seconds: float = 0.0

    def events(self, name: str) -> list[Event]:
        lines = self.log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"event": "{name}"' in line]

    def pages(self) -> list[Event]:
        return [page for page in self.events("page") if page["examined"]]

    def peak_memory(self) -> float:
        """In megabytes; 0 once it has exited."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return sum(int(kib) * 1024 / 1e6 for kib in re.findall(r"VmHWM:\s*(\d+)", status))

    def moment(self, name: str, which: int) -> float:
        return datetime.fromisoformat(self.events(name)[which]["timestamp"]).timestamp()


class Rig:
    """One seeded database with the stats profile installed."""

    def __init__(self, server: Server, parts: int, name: str = "parts") -> None:
        self.server, self.parts, self.name = server, parts, f"{name}_{parts}"
        self.url = server.url(self.name)
        self._processes = 0

    async def connect(self) -> None:
        admin = await asyncpg.connect(self.server.url())
        await admin.execute(f"create database {self.name}")
        await admin.close()
        self.db = await asyncpg.connect(self.url, statement_cache_size=0)

    async def create(self, *, whole: bool = False) -> Self:
        """Unless `whole`, it has only what the `parts` source and the repair use."""
        await self.connect()
        await Application(self.db).create()
        await self.do(SQL["seed"].format(parts=str(self.parts), whole=str(whole)))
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

    def start(self, *arguments: str, profile: Path | None = None, level: str = "debug") -> Process:
        self._processes += 1
        log = self.server.folder / f"{self.name}-{self._processes}.log"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SCANNER_", "PG"))}
        ours = {
            "SCANNER_DATABASE_URL": self.url,
            "SCANNER_PROFILE": str(profile or self.profile()),
            "SCANNER_HTTP_PORT": "0",
            "SCANNER_LOG_LEVEL": level,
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
        process, began = self.start(*arguments, profile=profile), time.perf_counter()
        if process.popen.wait() != code:
            raise RuntimeError(process.log.read_text()[-2000:])
        process.seconds = time.perf_counter() - began
        return process

    @asynccontextmanager
    async def daemon(
        self, *arguments: str, profile: Path | None = None, level: str = "debug"
    ) -> AsyncIterator[Process]:
        process = self.start("run", *arguments, profile=profile, level=level)
        try:
            yield process
        finally:
            process.popen.terminate()
            process.popen.wait()


async def until(reached: Callable[[], Awaitable[bool]]) -> None:
    async with asyncio.timeout(600):
        while not await reached():
            await asyncio.sleep(0.25)
