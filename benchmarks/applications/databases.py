"""Filled databases: made once by the application, then restored from a cached dump."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from benchmarks.applications.catalog import Application
from benchmarks.applications.runtimes import run
from scanner.demo.server import Server

CACHE = Path(f"/var/tmp/scanner-applications-{os.geteuid()}")
_FILLERS = Path(__file__).parent / "fillers"


class Databases:
    def __init__(self, server: Server, cache: Path) -> None:
        cache.mkdir(mode=0o755, parents=True, exist_ok=True)
        # Anyone can make a folder in /var/tmp, and programs are run from this one.
        if cache.lstat().st_uid != os.geteuid():
            raise RuntimeError(f"{cache} is not a folder of yours: choose another with --cache")
        self.server, self.cache = server, cache.resolve()

    def restore(self, application: Application, database: str) -> str:
        """The URL of a new database that holds the application's data."""
        dump = self._dump(application)
        self._client("createdb", database)
        self._client("psql", database, "-X", "-v", "ON_ERROR_STOP=1", "-f", dump, "-c", "analyze")
        return self.server.url(database)

    def load(self, application: Application, database: str, seconds: int) -> None:
        """Runs the application's own code on a restored database, for this long."""
        script = _FILLERS / f"load_{application.name}.{application.runtime.suffix}"
        variables = self._variables(database) | {"LOAD_SECONDS": str(seconds)}
        application.runtime.execute(script, self._installed(application), variables)

    def _dump(self, application: Application) -> Path:
        name, runtime = application.name, application.runtime
        script = _FILLERS / f"fill_{name}.{runtime.suffix}"
        shared = sorted(_FILLERS.glob(f"common.{runtime.suffix}"))
        texts = [path.read_text() for path in (script, *shared)]
        recipe = repr(
            [str(self.server.binaries), runtime.packages, *texts]
        )  # a dump is of a version
        dump = self.cache / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.sql"
        if not dump.exists():
            folder, partial = self._installed(application), dump.with_suffix(".partial")
            print(f"Filling {name}", file=sys.stderr)
            self._client("createdb", name)
            runtime.execute(script, folder, self._variables(name))
            self._client("pg_dump", name, "--no-owner", "--no-privileges", "--file", partial)
            partial.rename(dump)
        return dump

    def _installed(self, application: Application) -> Path:
        folder = self.cache / application.name
        mark, packages = folder / "installed", "\n".join(application.runtime.packages)
        if not mark.exists() or mark.read_text() != packages:
            print(f"Installing {application.name}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            application.runtime.install(folder)
            mark.write_text(packages)
        return folder

    def _variables(self, database: str) -> dict[str, str]:
        return {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.server.port),
            "PGUSER": "postgres",
            "PGPASSWORD": self.server.password,
            "PGDATABASE": database,
        }

    def _client(self, program: str, database: str, *arguments: str | Path) -> None:
        variables = self._variables(database)
        run(self.server.binaries / program, *arguments, folder=self.cache, environment=variables)
