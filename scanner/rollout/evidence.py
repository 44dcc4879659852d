"""The evidence file: watch a rollout, judge it against the budgets, and write the verdict."""

import asyncio
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import asyncpg

from scanner.errors import ScannerError
from scanner.rollout.checks import Checks
from scanner.rollout.connections import FAILURES, SQL, connect, explain, scrub
from scanner.rollout.results import after_rows, digest, matches
from scanner.rollout.values import Push, Target
from scanner.rollout.watch import LedgerWatcher, LockWatcher, ProbeWatcher

_PATIENCE_SECONDS = 10
_ROWS_SHOWN = 20


class Evidence:
    def __init__(self, path: Path, target: Target, commit: str, checks: Checks | None) -> None:
        self.path, self.target, self.checks = path, target, checks or Checks()
        self.failures: list[str] = []
        self._phases: list[Push] = []
        self._notes: dict[str, object] = {}
        self._locks = LockWatcher(target, self.checks.budgets)
        self._ledger = LedgerWatcher(target)
        self._probes = [ProbeWatcher(target, p, self.checks.budgets) for p in self.checks.probes]
        self._watchers = [self._locks, self._ledger, *self._probes]
        self._facts: dict[str, Any] = {
            "target_kind": target.kind,
            "commit": commit,
            "budgets": self.checks.budgets.model_dump(),
            "files": {},
            "lock_wait": self._locks.report(),
            "probes": {},
            "preserved": {},
            "after": {},
        }

    async def __aenter__(self) -> Self:
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError:
            raise ScannerError(
                f"{self.path} already exists, and evidence is never overwritten: name a new file"
            ) from None
        except OSError as error:
            raise ScannerError(f"{self.path} cannot be created: {error.strerror}") from None
        try:
            await self._begin()
            # This is what remains if the process is killed.
            self._write(["The rollout did not finish."])
        except BaseException:
            self.path.unlink(missing_ok=True)
            await self._stop_watchers()
            raise
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is not None:
            self.failures.append(f"The rollout stopped: {self._reason(error)}.")
        try:
            try:
                await self._stop_watchers()
            finally:
                self._judge_watchers()
                self._judge_files()
            await self._judge_preserved()
            await self._judge_after()
            await self._record_cache()
        except BaseException as late:
            self.failures.append(f"The checks did not finish: {self._reason(late)}.")
            raise
        finally:
            self._facts["finished_at"] = datetime.now(UTC).isoformat()
            self._write(self.failures)

    @contextmanager
    def phase(self, name: str, files: list[str]) -> Iterator[None]:
        """Wraps one push, which is to apply these files in this order."""
        start, files = time.monotonic(), list(files)
        try:
            yield
        finally:
            self._phases.append(Push(name, files, start, time.monotonic()))

    def note(self, **facts: object) -> None:
        """Adds top-level keys. A note cannot replace the verdict or a measurement."""
        self._notes.update(facts)

    async def _begin(self) -> None:
        self._facts["started_at"] = datetime.now(UTC).isoformat()
        step = "read the server's settings"
        try:
            async with connect(self.target, "evidence") as connection:
                self._facts["environment"] = {
                    **json.loads(await connection.fetchval(str(SQL["environment"]))),
                    "cache": {"before": await _cache(connection)},
                    "container": self.target.container,
                    # These two describe the machine that runs the command.
                    "cpu_count": os.cpu_count(),
                    "load": os.getloadavg() if hasattr(os, "getloadavg") else None,
                }
            for preserve in self.checks.preserve:
                step = f"take the digest of {preserve.table}"
                self._facts["preserved"][preserve.table] = {
                    "columns": preserve.columns,
                    "before": await digest(self.target, preserve),
                    "after": None,
                    "equal": False,
                }
        except ScannerError:
            raise
        except FAILURES as error:
            raise ScannerError(f"cannot {step}: {explain(self.target, error)}") from None
        for watcher in self._watchers:
            await watcher.start()

    async def _stop_watchers(self) -> None:
        await asyncio.gather(*(watcher.stop(_PATIENCE_SECONDS) for watcher in self._watchers))

    def _judge_watchers(self) -> None:
        self._facts["lock_wait"] = self._locks.report()
        self._facts["probes"] = {watcher.probe.name: watcher.report() for watcher in self._probes}
        for watcher in self._watchers:
            self.failures += watcher.failures()

    def _judge_files(self) -> None:
        budget = self.checks.budgets.file_seconds
        self._facts["phases"] = [
            {"name": phase.name, "files": phase.files, "seconds": round(phase.end - phase.start, 3)}
            for phase in self._phases
        ]
        for phase in self._phases:
            seconds = phase.file_seconds(self._ledger.seen)
            self._facts["files"].update(seconds)
            for file in phase.files:
                if file not in seconds:
                    self.failures.append(f"{file} was not seen in the ledger.")
                elif seconds[file] > budget:
                    self.failures.append(
                        f"{file} took {seconds[file]:g} s, over the budget of {budget:g} s."
                    )

    async def _judge_preserved(self) -> None:
        for preserve in self.checks.preserve:
            entry = self._facts["preserved"][preserve.table]
            try:
                entry["after"] = await digest(self.target, preserve)
            except FAILURES as error:
                self.failures.append(
                    f"The second digest of {preserve.table} failed: {self._reason(error)}."
                )
                continue
            entry["equal"] = entry["before"] == entry["after"]
            if not entry["equal"]:
                self.failures.append(f"The preserved data of {preserve.table} changed.")

    async def _judge_after(self) -> None:
        for after in self.checks.after:
            entry: dict[str, object] = {"passed": False, "expected": after.expect}
            self._facts["after"][after.name] = entry
            try:
                rows = await after_rows(self.target, after)
            except FAILURES as error:
                self.failures.append(f"The after-query {after.name} failed: {self._reason(error)}.")
                continue
            shown = [[self._shown(value) for value in row] for row in rows[:_ROWS_SHOWN]]
            entry.update(passed=matches(rows, after.expect), row_count=len(rows), rows=shown)
            if not entry["passed"]:
                self.failures.append(
                    f"The after-query {after.name} did not give the expected rows."
                )

    async def _record_cache(self) -> None:
        try:
            async with connect(self.target, "evidence") as connection:
                self._facts["environment"]["cache"]["after"] = await _cache(connection)
        except FAILURES as error:
            self.failures.append(f"The last reading of the server failed: {self._reason(error)}.")

    def _shown(self, value: object) -> object:
        return value if value is None or isinstance(value, int) else scrub(self.target, str(value))

    def _reason(self, error: BaseException) -> str:
        if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            return "it was interrupted"
        return explain(self.target, error).rstrip(".")

    def _write(self, failures: list[str]) -> None:
        document = {"verdict": "failed" if failures else "passed", "failures": failures}
        document |= self._facts
        notes = {key: value for key, value in self._notes.items() if key not in document}
        try:
            self.path.write_text(
                json.dumps(document | notes, indent=2, default=str) + "\n", encoding="utf-8"
            )
        except OSError as error:
            raise ScannerError(f"{self.path} cannot be written: {error.strerror}") from None


async def _cache(connection: asyncpg.Connection) -> dict[str, int]:
    (row,) = await connection.fetch(str(SQL["cache"]))
    return dict(row)
