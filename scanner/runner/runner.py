"""Running one page of a lane, at the size and the time that pace and holds allow."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from copy import copy
from datetime import datetime
from typing import Any

from scanner.db.database import Database
from scanner.db.failures import RECORDED, Cancelled
from scanner.db.replica import Refused
from scanner.errors import ScannerError
from scanner.lanes import LANES, ROOT_LANES
from scanner.lanes.lane import Lane, R
from scanner.lanes.result import Mishap
from scanner.plan.binding import Binding
from scanner.runner.holds import Holds
from scanner.runner.log import PageLog
from scanner.runner.pace import DutyCycle, Pace
from scanner.runner.tally import Tally
from scanner.runner.vacuums import writers_in
from scanner.settings import Settings
from scanner.store.due_work import END_OF_TIME
from scanner.store.page import Status, answers

GIVE_WAY = 0.02  # seconds to wait while another scanner has what a page needs
_WHILE_HELD = 0.25
_ATTEMPTS = 3
_ATTEMPTS_IN_CONFLICT = 12  # a standby may cancel a page several times while it catches up

# Takes a label, how much is done, and how much there is (0 if that is unknown).
ShowProgress = Callable[[str, int, int], None]


class Runner:
    def __init__(
        self, settings: Settings, db: Database, *, auto: bool, alone: bool = False
    ) -> None:
        """`alone` says that no other lane is waiting for a turn, as under `sweep`."""
        self.db, self.auto, self.holds = db, auto, Holds.of(settings, db)
        self.duty = DutyCycle(settings.duty_cycle if auto else 1)
        target = settings.page_target if auto else None
        self._pace = Pace(settings.page_size, settings.rollover_limit, target, alone)
        self.settings, self._log = settings, PageLog()

    @classmethod
    def to_the_end(cls, settings: Settings, db: Database) -> "Runner":
        """For a command that runs until its work is done."""
        if not settings.page_size:
            raise ScannerError("the page size is 0, so nothing can be done: give --page-size")
        return cls(settings, db, auto=True, alone=True)

    @property
    def refusal(self) -> str | None:
        """Why the replica is not read, if waiting would not mend that."""
        problem = self.db.replica and self.db.replica.problem
        return str(problem) if isinstance(problem, Refused) else None

    def lanes(
        self, binding: Binding, preempts_before: datetime | None = END_OF_TIME
    ) -> list[Lane[Any]]:
        """A new one of each lane that runs by itself."""
        kinds = ROOT_LANES if binding.is_root else LANES
        serving = [lane for lane in kinds if lane.serves(binding.profile)]
        return [
            lane(
                self.db, binding, self.auto, settings=self.settings, preempts_before=preempts_before
            )
            for lane in serving
        ]

    async def with_work(
        self, lanes: Sequence[Lane[Any]], now: datetime | None = None
    ) -> list[Lane[Any]]:
        """Those of one profile's lanes that may have work: one question, and no empty pages."""
        try:
            async with self.db.transaction(read_only=True, schema=lanes[0].binding.schema) as tx:
                questions = [await lane.question(tx) for lane in lanes]
                said = await answers(tx, lanes[0].binding.name, questions, now)
        except (*RECORDED, Cancelled):
            return list(lanes)  # the page that this breaks will say so
        return [lane for lane, yes in zip(lanes, said, strict=True) if yes]

    async def page(
        self,
        lane: Lane[R],
        now: datetime | None = None,
        allowed: Callable[[str | None], bool] = lambda _: True,
    ) -> R:
        """Run a page at once. A source that is not `allowed` gets a size of 0."""

        def sizes(source: str | None) -> int:
            if not allowed(source):
                return 0
            size = self._pace.size(lane.binding.name, lane.kind, source)
            return size if self.auto else min(size, lane.fixed_cap)

        result = await lane.page(sizes, now)
        self._pace.observe(result)
        self._log.record(result)
        return result

    async def page_beside_vacuums(
        self,
        lane: Lane[R],
        now: datetime | None = None,
        allowed: Callable[[str | None], bool] = lambda _: True,
    ) -> R:
        """A page for those of the lane's sources that wait for no vacuum. With none, it is idle."""
        if yielding := await self.holds.yielding(lane):
            if yielding == writers_in(lane):
                return await self.page(lane, now, lambda _: False)
            lane = copy(lane)
            lane.left_out = yielding
        return await self.page(lane, now, allowed)

    async def insist(self, lane: Lane[R], *, held: bool = True) -> R:
        """Run a page after rests and holds: and again if it yields, shrinks or fails."""
        failures = 0
        while True:
            await asyncio.sleep(self.duty.rest(self.db.busy))
            if held and await self.holds.stop(lane):
                await asyncio.sleep(_WHILE_HELD)
                continue
            result = await self.page(lane)
            passing = result.mishap is Mishap.PASSING
            if result.status is Status.YIELDED:
                await asyncio.sleep(GIVE_WAY)
            elif result.status is Status.HELD:
                if refusal := self.refusal:
                    raise ScannerError(refusal)
                await asyncio.sleep(_WHILE_HELD)
            elif result.status is Status.FAILED and result.effort.narrowed:
                continue
            elif result.status is Status.FAILED and (failures := failures + 1) < (
                _ATTEMPTS_IN_CONFLICT if passing else _ATTEMPTS
            ):
                await asyncio.sleep(failures / 4)
            else:
                return result

    async def pages(self, lane: Lane[R], *, held: bool = True) -> AsyncIterator[R]:
        """Run a lane until it is idle, paused or failed, or a page makes no progress.

        It gives every page's result, so the last one says why it stopped.
        """
        while True:
            result = await self.insist(lane, held=held)
            yield result
            if result.status is not Status.OK or not result.progressed:
                return

    async def finish(self, lane: Lane[R], tally: Tally | None = None, *, held: bool = True) -> R:
        """The last of its `pages`. What they did is added to the tally."""
        async for result in self.pages(lane, held=held):
            if tally:
                tally.add(result)
        return result
