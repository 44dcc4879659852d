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

from pydantic import BaseModel, Field, ValidationError

from scanner.db.sql import queries
from scanner.errors import ScannerError
from scanner.rollout.connections import FAILURES, connect
from scanner.rollout.values import MIGRATIONS, Target

_OLDEST, _FIRST_UNSUPPORTED = (2, 113, 0), (4, 0, 0)
_INSTALL = "install 2.113.0 or a later 2.x or 3.x: npm install --save-dev supabase@2.113.0"
# Each of these could add a setting to the connection, or send it or a password elsewhere.
_WITHHELD = ("PGOPTIONS", "PGSERVICE", "PGHOSTADDR", "SUPABASE_DB_")
_QUIET = ("SUPABASE_TELEMETRY_DISABLED", "DO_NOT_TRACK", "SUPABASE_NO_UPDATE_NOTIFIER")
_GRACE = 5.0
_END_BACKENDS = queries("rollout")["end_backends"]


class PhaseFailed(ScannerError):
    exit_code = 1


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
        self._program, self._target = Path(program).absolute(), target

    async def end_backends(self, sql: str, seconds: float) -> None:
        """The CLI sends a whole file at once, so its backend can commit after the CLI has died.

        `sql` is what it was pushing, and `seconds` how long ago that began.
        """
        text, arguments = _END_BACKENDS.render({"sql": sql, "seconds": seconds})
        async with connect(self._target, "rollout") as connection:
            try:
                ended = await connection.fetchval(text, *arguments, timeout=30)
            except FAILURES:
                ended = False
        if not ended:
            raise PhaseFailed("the CLI's connection could not be ended, and may still commit")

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
        target = self._target
        connection = (
            f"host={target.host} port={target.port} user={target.user} "
            f"dbname={target.database} sslmode={target.sslmode}"
        )
        if parameters:
            # The CLI runs RESET ALL before each file, which only a startup option outlasts.
            options = " ".join(f"-c {name}={value}" for name, value in parameters.items())
            connection += f" options='{options}'"
        arguments = ("db", "push", how, "--output-format", "json", "--workdir", str(folder))
        code, output = await self._run(folder, *arguments, "--db-url", connection)
        if code:
            raise PhaseFailed(f"{phase} failed with exit code {code}{_cause(output)}")
        return output

    async def _run(self, folder: Path, *arguments: str) -> tuple[int, str]:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD)}
        try:
            process = await asyncio.create_subprocess_exec(
                self._program,
                *arguments,
                cwd=folder,
                env=environment
                | dict.fromkeys(_QUIET, "1")
                | {"PGPASSWORD": self._target.password},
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
        return process.returncode or 0, output.decode(errors="replace")


def _cause(output: str) -> str:
    """Words of our own for the CLI's error."""
    if state := re.search(r"\(SQLSTATE ([0-9A-Z]{5})\)", output):
        return f" (SQLSTATE {state[1]})"
    if re.search(r'"code":\s*"\w*Connect', output):
        return " (it could not connect or log in)"
    if re.search(r'"code":\s*"\w*Missing', output):
        return " (the database's ledger does not match the repository's history)"
    return ""
