"""Running the real Supabase CLI. Nothing that it prints is passed on, since that can quote data."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from scanner.errors import ScannerError
from scanner.rollout.connections import startup_options
from scanner.rollout.values import MIGRATIONS, Target

_OLDEST, _FIRST_UNSUPPORTED = (2, 113, 0), (4, 0, 0)
_INSTALL = "install 2.113.0 or a later 2.x or 3.x: npm install --save-dev supabase@2.113.0"
# Each of these could add a setting to the connection, or send it or a password elsewhere.
_WITHHELD = ("PGOPTIONS", "PGSERVICE", "PGHOSTADDR", "SUPABASE_DB_")
_QUIET = ("SUPABASE_TELEMETRY_DISABLED", "DO_NOT_TRACK", "SUPABASE_NO_UPDATE_NOTIFIER")
_GRACE = 5.0
_SQLSTATE = re.compile(r"\(SQLSTATE ([0-9A-Z]{5})\)")


class PhaseFailed(ScannerError):
    exit_code = 1


class CliLost(PhaseFailed):
    """The CLI ended without an error from the server, so its backend may still be at work."""


class _Ended(NamedTuple):
    code: int
    output: str


class _DryRun(BaseModel):
    dry_run: bool = Field(alias="dryRun", strict=True)
    migrations: list[str]
    seeds: list[object]
    roles: list[object]


@contextmanager
def workdir(files: Mapping[str, bytes]) -> Iterator[Path]:
    """A project that has these migrations and nothing else."""
    with TemporaryDirectory(prefix="scanner-rollout-") as name:
        folder = Path(name)
        (folder / MIGRATIONS).mkdir(parents=True)
        for file, content in files.items():
            (folder / MIGRATIONS / file).write_bytes(content)
        # While this is fresh, 2.x does not ask the network for a newer release.
        (folder / "supabase/.temp").mkdir()
        (folder / "supabase/.temp/cli-latest").write_text("v0.0.0")
        yield folder


class Supabase:
    def __init__(self, root: Path, target: Target) -> None:
        places = os.pathsep.join([str(root / "node_modules/.bin"), *os.get_exec_path()])
        program = shutil.which("supabase", path=places)
        if program is None:
            raise ScannerError(f"the Supabase CLI is not in node_modules or on PATH; {_INSTALL}")
        self._program, self.target = Path(program).absolute(), target

    async def version(self) -> str:
        with workdir({}) as folder:
            code, output = await self._run(folder, "--version")
        found = re.match(r"v?(\d+)\.(\d+)\.(\d+)", output.strip())
        if code or not found:
            raise ScannerError(f"the Supabase CLI does not run (exit code {code}); {_INSTALL}")
        if not _OLDEST <= tuple(map(int, found.groups())) < _FIRST_UNSUPPORTED:
            raise ScannerError(f"the Supabase CLI {found[0]} is not supported; {_INSTALL}")
        return found[0]

    async def pending(self, phase: str, folder: Path, parameters: Mapping[str, str]) -> list[str]:
        output = await self._push(phase, folder, parameters, "--dry-run")
        try:
            answer = _DryRun.model_validate_json(output)
        except ValidationError:
            raise PhaseFailed(f"{phase}: the CLI's dry run is not the JSON expected") from None
        if not answer.dry_run:
            raise PhaseFailed(f"{phase}: the CLI did not confirm that it was a dry run")
        if answer.seeds or answer.roles:
            raise PhaseFailed(f"{phase}: the CLI would also push seeds or roles")
        return answer.migrations

    async def push(self, phase: str, folder: Path, parameters: Mapping[str, str]) -> None:
        await self._push(phase, folder, parameters, "--yes")

    async def _push(self, phase: str, folder: Path, parameters: Mapping[str, str], how: str) -> str:
        target = self.target
        connection = (
            f"host={target.host} port={target.port} user={target.user} "
            f"dbname={target.database} sslmode={target.sslmode}"
        )
        if parameters:
            connection += f" options='{startup_options(parameters)}'"
        arguments = ("db", "push", how, "--output-format", "json", "--workdir", str(folder))
        code, output = await self._run(folder, *arguments, "--db-url", connection)
        if code:
            # The states of class 08 are about the connection, and can come from a pooler.
            state = _SQLSTATE.search(output)
            failure = PhaseFailed if state and not state[1].startswith("08") else CliLost
            raise failure(f"{phase} failed with exit code {code}{_cause(output)}")
        return output

    async def _run(self, folder: Path, *arguments: str) -> _Ended:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD)}
        try:
            process = await asyncio.create_subprocess_exec(
                self._program,
                *arguments,
                cwd=folder,
                env=environment | dict.fromkeys(_QUIET, "1") | {"PGPASSWORD": self.target.password},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise ScannerError(
                f"cannot run the Supabase CLI: {error.strerror}; {_INSTALL}"
            ) from None
        finished = asyncio.ensure_future(process.communicate())
        try:
            output, _ = await asyncio.shield(finished)
        except asyncio.CancelledError:
            # npm's shim is only the parent of the program that would go on to commit.
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                await asyncio.wait([finished], timeout=_GRACE)
            raise
        return _Ended(process.returncode or 0, output.decode(errors="replace"))


def _cause(output: str) -> str:
    """Words of our own for the CLI's error."""
    if state := _SQLSTATE.search(output):
        return f" (SQLSTATE {state[1]})"
    if re.search(r'"code":\s*"\w*Connect', output):
        return " (it could not connect or log in)"
    if re.search(r'"code":\s*"\w*Missing', output):
        return " (the database's ledger does not match the repository's history)"
    return ""
