"""The clock page: bring back stored times that a wrong clock has left in the future."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Remark, Result
from scanner.store import future_times
from scanner.store.page import Status, Stop, open_page

_BATCH = 500
_EVERY = {True: 10, False: 300}  # seconds between looks, under the auto pace and the fixed one


class ClockResult(Result):
    def remarks(self) -> Iterator[Remark]:
        yield from super().remarks()
        if self.examined:
            yield "warning", "stored times were in the future", {"rows": self.examined}


@dataclass(eq=False)
class ClockLane(Lane[ClockResult]):
    next_look: float = 0.0
    next_question: float = 0.0

    kind, result, schedules, reported = "clock", ClockResult, ("scan", "rollover"), False

    async def question(self, tx: Transaction) -> Sql | bool:
        if time.monotonic() < max(self.next_look, self.next_question):
            return False
        self.next_question = time.monotonic() + _EVERY[self.auto]
        return future_times.any_ahead(self.binding.profile)

    async def work(self, sizes: Sizes, now: datetime | None) -> ClockResult:
        if time.monotonic() < self.next_look:
            raise Stop(Status.IDLE)
        self.next_look = time.monotonic() + _EVERY[self.auto]
        if now and now < datetime.now(UTC):
            now = None  # `once --now` with a past time makes no stored time wrong
        opening = future_times.any_ahead(self.binding.profile)
        async with open_page(self.db, self.binding, now, opening) as page:
            if not (sizes(None) and page.opening["due"]):
                raise Stop(Status.IDLE)
            self.next_look = 0.0  # there may be more
            await page.lock_delivery()
            if not (count := await future_times.reset(page, _BATCH)):
                raise Stop(Status.IDLE)
        return ClockResult(Status.OK, _BATCH, count)
