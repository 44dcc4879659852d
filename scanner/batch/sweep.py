"""Taking sources through one whole sweep, beside any daemons that are running."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from asyncpg import Record

from scanner.batch.runner import SQL, Runner, Tally
from scanner.pages.cursor import nothing_to_scan
from scanner.pages.delivery import GIVE_WAY
from scanner.pages.results import Kind, PageResult, Status
from scanner.pages.retry import retry_page
from scanner.pages.source import source_page
from scanner.profile.binding import Binding

_LOOK_EVERY = 0.25  # seconds of pages, between looks at what other scanners have done


class Sweep:
    def __init__(self, runner: Runner, binding: Binding, sources: Sequence[str]) -> None:
        self._runner, self._db, self._binding = runner, runner.db, binding
        self._sources = sources
        self.tally = Tally()

    async def begin(self) -> None:
        """Note where things stand. A sweep already under way does not count."""
        self._began = await self._now()
        self._goal = {
            row["source"]: row["sweep"] + 1 + row["under_way"]
            for row in await self._standing(self._sources)
        }

    async def run(self) -> None:
        for source in self._sources:
            if problem := await self._sweep(source):
                self.tally.problems.append(f"{source} {problem}")
        await self._try_retries()
        await self._runner.prune(self._binding)
        async with self._db.transaction(read_only=True) as tx:
            left = await tx.row(SQL["left"], profile=self._binding.name, sources=self._sources)
        self.tally.undelivered, self.tally.skipped = left

    async def _sweep(self, source: str) -> str | None:
        runner, binding = self._runner, self._binding

        async def page(size: int) -> PageResult:
            return await source_page(self._db, binding, {source: size}, eager=True)

        while True:
            (row,) = await self._standing([source])
            done = row["sweep"] >= self._goal[source] and self._is_ours(row["last_started_at"])
            examined = row["sweep_examined"] if done or row["under_way"] else 0
            runner.show(
                f"{binding.name}/{source}", examined, examined if done else row["sweep_expected"]
            )
            if done:
                return None
            if row["why_paused"] is not None:
                return f"is paused{row['why_paused']}"
            busy = 0.0
            while busy < _LOOK_EVERY:
                result = await runner.page(binding.profile, Kind.SOURCE, source, page)
                self.tally.add(result)
                if result.status is not Status.OK or result.finished_sweep:
                    break
                busy += result.seconds
            if result.status is Status.FAILED:
                return f"failed: {result.error}"
            if result.status is Status.IDLE:
                async with self._db.transaction(read_only=True) as tx:
                    if await nothing_to_scan(tx, binding):
                        return None
                await asyncio.sleep(GIVE_WAY)

    async def _try_retries(self) -> None:
        # One that fails again falls due after this moment, so each gets one attempt.
        due_by = await self._now()

        async def page(size: int) -> PageResult:
            return await retry_page(self._db, self._binding, size, due_by=due_by)

        while True:
            result = await self._runner.page(self._binding.profile, Kind.RETRY, None, page)
            self.tally.add(result)
            if result.status is Status.FAILED:
                self.tally.problems.append(f"retries failed: {result.error}")
            elif result.status is Status.PAUSED and not self.tally.problems:
                self.tally.problems.append("is paused")
            if result.status is not Status.OK:
                return

    def _is_ours(self, started_at: datetime | None) -> bool:
        """Another scanner may have been opening a sweep, uncommitted, when we began."""
        return started_at is not None and started_at >= self._began

    async def _now(self) -> datetime:
        async with self._db.transaction(read_only=True) as tx:
            now: datetime = await tx.value(SQL["now"])
        return now

    async def _standing(self, sources: Sequence[str]) -> list[Record]:
        async with self._db.transaction(read_only=True) as tx:
            return await tx.fetch(SQL["standing"], profile=self._binding.name, sources=sources)
