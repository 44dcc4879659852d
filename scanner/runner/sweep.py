"""Taking sources through one whole sweep, beside any daemons that are running."""

import asyncio
from collections.abc import Sequence

from scanner.lanes.lane import Status
from scanner.lanes.prune import PruneLane
from scanner.lanes.retry import RetryLane
from scanner.lanes.source import SourceLane, nothing_to_scan
from scanner.plan.binding import Binding
from scanner.runner.runner import GIVE_WAY, Runner, ShowProgress, Tally
from scanner.store import cursors, marks, retries
from scanner.store.page import database_time

_READ_EVERY = 0.25  # seconds of pages, between readings of what other scanners have done


class Sweep:
    def __init__(
        self, runner: Runner, binding: Binding, sources: Sequence[str], show: ShowProgress
    ) -> None:
        self._runner, self._db, self._binding = runner, runner.db, binding
        self._sources, self._show = sources, show
        self._goal: dict[str, int] = {}
        self.tally = Tally()

    async def begin(self) -> None:
        """Note where things stand. A sweep already under way does not count."""
        async with self._db.transaction(read_only=True) as tx:
            self._began = await database_time(tx)
            for source in self._sources:
                row = await cursors.standing(tx, self._binding.name, source)
                self._goal[source] = row["sweep"] + 1 + row["under_way"]

    async def run(self) -> None:
        for source in self._sources:
            if problem := await self._sweep(source):
                self.tally.problems.append(f"{source} {problem}")
        await self._try_retries()
        prune = PruneLane(self._db, self._binding, owed=True)
        while (await self._runner.insist(prune, held=False)).examined:
            pass
        async with self._db.transaction(read_only=True) as tx:
            self.tally.undelivered = await retries.count(tx, self._binding.name)
            self.tally.skipped = await marks.count_skipped(tx, self._binding.name, self._sources)

    async def _sweep(self, source: str) -> str | None:
        binding = self._binding
        lane = SourceLane(self._db, binding, eager=True, only=source)
        while True:
            async with self._db.transaction(read_only=True) as tx:
                row = await cursors.standing(tx, binding.name, source)
            # Another scanner may have been opening a sweep, uncommitted, when we began.
            ours = row["last_started_at"] is not None and row["last_started_at"] >= self._began
            done = row["sweep"] >= self._goal[source] and ours
            examined = row["sweep_examined"] if done or row["under_way"] else 0
            expected = examined if done else row["sweep_expected"]
            self._show(f"{binding.name}/{source}", examined, expected)
            if done:
                return None
            if row["why_paused"] is not None:
                return f"is paused{row['why_paused']}"
            busy = 0.0
            while busy < _READ_EVERY:
                result = await self._runner.insist(lane)
                self.tally.add(result)
                self.tally.examined += result.examined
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
        async with self._db.transaction(read_only=True) as tx:
            lane = RetryLane(self._db, self._binding, due_by=await database_time(tx))
        while (result := await self._runner.insist(lane)).status is Status.OK:
            self.tally.add(result)
        if result.status is Status.FAILED:
            self.tally.problems.append(f"retries failed: {result.error}")
        elif result.status is Status.PAUSED and not self.tally.problems:
            self.tally.problems.append("is paused")
