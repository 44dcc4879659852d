"""Loops that run beside a rollout, each on its own connection: locks, the ledger and probes."""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Any

import asyncpg

from scanner.errors import ScannerError
from scanner.rollout.checks import Budgets, Probe
from scanner.rollout.connections import SQL, connect, explain, rolled_back, scrub, short_query
from scanner.rollout.values import Target

INTERVAL = 0.025


class Watcher(ABC):
    def __init__(self, target: Target, name: str) -> None:
        self.target, self.name = target, name
        self.death: str | None = None
        self._sampled = asyncio.Event()
        self._stopping = False
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    async def sample(self, connection: asyncpg.Connection) -> None: ...

    async def start(self) -> None:
        """Returns after the first sample. Raises if there is no connection to be had."""
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(lambda _: self._sampled.set())
        await self._sampled.wait()
        if self._task.done():
            self._task.result()

    async def stop(self, patience: float) -> None:
        """Let it take a last sample, so that the end of the rollout is covered too."""
        self._stopping = True
        if self._task is None or self._task.done():
            return
        try:
            await asyncio.wait_for(self._task, patience)
        except TimeoutError:
            self.death = self.death or "its last query did not return"

    def failures(self) -> list[str]:
        return [f"The {self.name} stopped early: {self.death}."] if self.death else []

    async def _run(self) -> None:
        async with connect(self.target, self.name) as connection:
            try:
                while True:
                    last = self._stopping
                    await self.sample(connection)
                    self._sampled.set()
                    if last:
                        return
                    await asyncio.sleep(INTERVAL)
            except Exception as error:
                self.death = explain(self.target, error)


class LockWatcher(Watcher):
    """The longest wait in the target database by each measure. They need not be the same wait."""

    def __init__(self, target: Target, budgets: Budgets) -> None:
        super().__init__(target, "lock watcher")
        self.budget = budgets.lock_wait_ms
        self.samples = 0
        nobody = {"ms": 0, "waiter": None, "blocker": None, "relation": None, "mode": None}
        self.longest: dict[str, dict[str, Any]] = {"ms": nobody, "activity_ms": nobody}

    async def sample(self, connection: asyncpg.Connection) -> None:
        if not self.samples and not await connection.fetchval(str(SQL["sees_others"])):
            raise ScannerError(
                "it cannot see other backends, which takes pg_read_all_stats and track_activities"
            )
        for row in await connection.fetch(str(SQL["lock_waits"])):
            for measure, longest in self.longest.items():
                if row[measure] > longest["ms"]:
                    # A wait that ends during the sample has no blocker left to name.
                    same = (longest["waiter"] or {}).get("pid") == row["waiter_pid"]
                    known = longest if same and row["blocker_pid"] is None else {}
                    self.longest[measure] = {
                        "ms": round(row[measure], 3),
                        "waiter": self._backend(row, "waiter"),
                        "blocker": self._backend(row, "blocker") or known.get("blocker"),
                        "relation": row["relation"] or known.get("relation"),
                        "mode": row["mode"],
                    }
        self.samples += 1

    def _backend(self, row: asyncpg.Record, role: str) -> dict[str, object] | None:
        if row[f"{role}_pid"] is None:
            return None
        return {
            "pid": row[f"{role}_pid"],
            "application_name": scrub(self.target, row[f"{role}_name"] or ""),
            "query": short_query(self.target, row[f"{role}_query"] or ""),
        }

    def report(self) -> dict[str, object]:
        return {
            **self.longest["ms"],
            "activity_ms": self.longest["activity_ms"]["ms"],
            "activity": self.longest["activity_ms"],
            "samples": self.samples,
            "interval_ms": INTERVAL * 1000,
        }

    def failures(self) -> list[str]:
        failures = super().failures()
        for measure, source in (("ms", "pg_locks"), ("activity_ms", "pg_stat_activity")):
            wait = self.longest[measure]
            if wait["ms"] > self.budget:
                waiter, blocker = (
                    f"{b['application_name']!r} (pid {b['pid']})" if b else "an unknown backend"
                    for b in (wait["waiter"], wait["blocker"])
                )
                failures.append(
                    f"A lock wait reached {wait['ms']:,.1f} ms by {source}, over the budget of "
                    f"{self.budget:,g} ms: {waiter} waited for {blocker} "
                    f"on {wait['relation'] or 'a lock that names no relation'}."
                )
        return failures


class LedgerWatcher(Watcher):
    """When each version was first seen. Reading the ledger can block, so it is a loop apart."""

    def __init__(self, target: Target) -> None:
        super().__init__(target, "ledger watcher")
        self.seen: dict[str, float] = {}

    async def sample(self, connection: asyncpg.Connection) -> None:
        if await connection.fetchval(str(SQL["ledger_exists"])):
            for row in await connection.fetch(str(SQL["ledger"])):
                self.seen.setdefault(row["version"], time.monotonic())


class ProbeWatcher(Watcher):
    def __init__(self, target: Target, probe: Probe, budgets: Budgets) -> None:
        super().__init__(target, f"probe {probe.name}")
        self.probe = probe
        # No rollout that is within its budgets can hold a probe up for this long.
        self.timeout = budgets.file_seconds + budgets.lock_wait_ms / 1000
        self.runs = self.errors = 0
        self.worst_ms = 0.0
        self.first_error: str | None = None

    async def sample(self, connection: asyncpg.Connection) -> None:
        start = time.monotonic()
        try:
            async with rolled_back(connection, self.timeout):
                for statement in self.probe.sql:
                    await connection.execute(statement)
            self.runs += 1
        except asyncpg.PostgresError as error:
            self.errors += 1
            self.first_error = self.first_error or explain(self.target, error)
        finally:
            self.worst_ms = max(self.worst_ms, round((time.monotonic() - start) * 1000, 3))

    def report(self) -> dict[str, object]:
        return {
            "runs": self.runs,
            "errors": self.errors,
            "first_error": self.first_error,
            "worst_ms": self.worst_ms,
        }

    def failures(self) -> list[str]:
        failures = super().failures()
        if self.errors:
            failures.append(
                f"The {self.name} failed {self.errors} of {self.errors + self.runs} times, "
                f"first with: {self.first_error}."
            )
        if not self.runs:
            failures.append(f"The {self.name} never ran to its end.")
        return failures
