"""What the demo runs on: the application with its worker, and real `scanner` processes."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import asyncpg

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.demo.application import Application
from scanner.demo.server import Server, free_port
from scanner.errors import ScannerError
from scanner.observe.reading import read_status
from scanner.observe.status import ProfileStatus
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profiles
from scanner.runner.holds import Holds

_PATIENCE = 180


class DemoFailed(ScannerError):
    exit_code = 1


class JobCounts(NamedTuple):
    waiting: int
    done: int


@dataclass(frozen=True)
class Scene:
    """What there is to see at one moment."""

    status: ProfileStatus
    jobs: dict[str, JobCounts]  # by reason

    @property
    def queue_empty(self) -> bool:
        return not any(counts.waiting for counts in self.jobs.values())


class Stage(AsyncExitStack):
    def __init__(self, server: Server, show: Callable[[Scene], None]) -> None:
        super().__init__()
        self.server, self.port, self._show = server, free_port(), show
        self._log = server.folder / "scanner.log"  # the daemons share it
        self._daemons: list[asyncio.subprocess.Process] = []
        self._bindings: dict[str, list[Binding]] = {}

    async def connect(self) -> Application:
        connection = await asyncpg.connect(self.server.url())
        self.callback(connection.terminate)
        return Application(connection)

    async def command(self, command: str, profile: str = "stats", code: int = 0) -> str:
        """Run a command to its end. Gives what it printed."""
        output = self.server.folder / "command.log"
        output.write_text("")
        if await (await self._scanner(command, profile, output, self.port)).wait() != code:
            raise _failed(f"`scanner {command}` failed", output)
        return output.read_text()

    async def start(self) -> None:
        """Start the daemon and the application's worker."""
        database = Database(parse_target(self.server.url()), Limits(statement=30, lock=30))
        self._db = await self.enter_async_context(database)
        self._viewer = await self.connect()
        self._worker = asyncio.create_task((await self.connect()).work())
        self.callback(self._worker.cancel)
        self.daemon = await self._scanner("run", "stats", self._log, self.port)
        self._daemons.append(self.daemon)

    async def start_another(self, profile: str) -> int:
        """Start a daemon for another profile. Gives its port."""
        port = free_port()
        self._daemons.append(await self._scanner("run", profile, self._log, port))
        return port

    async def status(self, profile: str) -> ProfileStatus:
        if profile not in self._bindings:
            self._bindings[profile] = list(map(Binding, load_profiles(profile)))
        return (await read_status(self._db, self._bindings[profile], Holds(self._db))).profiles[0]

    async def wait_for(self, done: Callable[[], Awaitable[bool]]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while not await done():
                    self._check_daemons()
                    await asyncio.sleep(0.05)
                return
        raise _failed(f"the daemon did not catch up in {_PATIENCE} seconds", self._log)

    async def until(self, done: Callable[[Scene], bool], patience: int | None = _PATIENCE) -> Scene:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not done(scene := await self._look()):
                    await asyncio.sleep(0.2)
                return scene
        raise _failed(f"the repair did not finish in {patience} seconds", self._log)

    def _check_daemons(self) -> None:
        for daemon in self._daemons:
            if daemon.returncode is not None:
                raise _failed(f"the daemon exited with code {daemon.returncode}", self._log)

    async def _look(self) -> Scene:
        self._check_daemons()
        if self._worker.done():
            self._worker.result()
        # In this order, a page that the status shows has its jobs in the counts.
        status = await self.status("stats")
        rows = await self._viewer.ask("jobs")
        jobs = {row["reason"]: JobCounts(row["open"], row["done"]) for row in rows}
        self._show(scene := Scene(status, jobs))
        return scene

    async def _scanner(
        self, command: str, profile: str, output: Path, port: int
    ) -> asyncio.subprocess.Process:
        # The user's own settings and .env must not reach a demo.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("SCANNER_", "PG"))
        }
        ours = {
            "SCANNER_DATABASE_URL": self.server.url(),
            "SCANNER_PROFILE": profile,
            "SCANNER_HTTP_HOST": "127.0.0.1",
            "SCANNER_HTTP_PORT": str(port),
            "SCANNER_LOG_LEVEL": "info" if command == "run" else "warning",
        }
        with output.open("a") as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "scanner", *command.split()),
                env=inherited | ours,
                cwd=self.server.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C stops the demo, and the demo stops this
            )
        self.push_async_callback(_stop, process)
        return process


def _failed(problem: str, log: Path) -> DemoFailed:
    return DemoFailed(f"{problem}. The log ends:\n{log.read_text()[-2000:]}")


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
    await process.wait()
