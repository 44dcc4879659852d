"""What foreground work shares: pace, holds, logging, and waiting for other scanners."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from scanner.db.database import Database
from scanner.db.sql import queries
from scanner.observe.logs import PageLog
from scanner.pace.duty import DutyCycle
from scanner.pace.holds import Holds
from scanner.pace.sizing import AutoPace
from scanner.pages.delivery import GIVE_WAY
from scanner.pages.prune import prune_page
from scanner.pages.results import Kind, Outcome, PageResult, Status
from scanner.profile.binding import Binding
from scanner.profile.model import Profile

SQL = queries("batch")

_WHILE_HELD = 0.25
_ATTEMPTS = 3

# Takes a label, how much is done, and how much there is (0 if that is unknown).
ShowProgress = Callable[[str, int, int], None]


@dataclass
class Tally:
    examined: int = 0
    enqueued: int = 0
    covered: int = 0
    undelivered: int = 0
    skipped: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.undelivered or self.skipped or self.problems)

    def add(self, result: PageResult) -> None:
        self.examined += result.examined if result.kind is not Kind.RETRY else 0
        self.enqueued += result.count(Outcome.ENQUEUED)
        self.covered += result.count(Outcome.COVERED)


@dataclass
class Runner:
    db: Database
    pace: AutoPace
    duty: DutyCycle
    holds: Holds | None
    show: ShowProgress
    _log: PageLog = field(default_factory=PageLog)

    async def prune(self, binding: Binding) -> None:
        while True:
            await asyncio.sleep(self.duty.rest(self.db.busy))
            self._log.record_pruning(result := await prune_page(self.db, binding))
            if not result.examined:
                return

    async def page(
        self,
        profile: Profile,
        kind: Kind,
        source: str | None,
        run: Callable[[int], Awaitable[PageResult]],
    ) -> PageResult:
        """Run a page of the right size: again if it yields or shrinks, and twice if it fails."""
        failures = 0
        while True:
            await asyncio.sleep(self.duty.rest(self.db.busy))
            if self.holds and await self.holds.holding(profile):
                await asyncio.sleep(_WHILE_HELD)
                continue
            result = await run(self.pace.size(profile.name, kind, source))
            self.pace.observe(result)
            self._log.record(result)
            if result.status is Status.YIELDED:
                await asyncio.sleep(GIVE_WAY)
            elif result.status is Status.FAILED and result.narrowed:
                continue
            elif result.status is Status.FAILED and (failures := failures + 1) < _ATTEMPTS:
                await asyncio.sleep(failures / 4)
            else:
                return result
