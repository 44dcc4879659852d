"""Audit pages, which only read. They keep their place in memory, and so need no install."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from scanner.check.step import RowFault, check_of, take_step
from scanner.lanes.lane import ENDINGS, Lane, Sizes
from scanner.lanes.result import Effort
from scanner.lanes.source import SourceResult
from scanner.store.cursors import Cursor
from scanner.store.page import Status, Stop

_MOST_FINDINGS = 5000
_MOST_SUBJECTS = 500


@dataclass(eq=False, kw_only=True)
class AuditLane(Lane[SourceResult]):
    cursor: Cursor

    kind, result = "source", SourceResult

    @property
    def finished(self) -> bool:
        return bool(self.cursor.sweep) and self.cursor.watermark_id is None

    async def work(self, sizes: Sizes, now: datetime | None) -> SourceResult:
        if self.finished:
            raise Stop(Status.IDLE)
        source, size, fault = self.cursor.source, sizes(self.cursor.source), None
        while True:
            try:
                async with self.db.transaction(read_only=True) as tx:
                    step = await take_step(
                        tx,
                        self.binding,
                        self.cursor,
                        size,
                        most=_MOST_FINDINGS,
                        detailed=True,
                        fault=fault,
                    )
                    await self.binding.lookups.confirm(tx)
            except RowFault as error:
                fault = error
            except ENDINGS as error:
                return self.ended(error, size, source)
            else:
                self.cursor = step.end
                return replace(SourceResult.of(step), finished_sweep=False)


@dataclass(eq=False, kw_only=True)
class SubjectsAuditLane(Lane[SourceResult]):
    """Checks some owners, or some rows, and not the whole table."""

    source: str
    subjects: Sequence[str]  # those that are left
    by_row: bool = False
    after: str | None = None

    kind, result = "recheck", SourceResult

    async def work(self, sizes: Sizes, now: datetime | None) -> SourceResult:
        if not self.subjects:
            raise Stop(Status.IDLE)
        batch, source = self.subjects[:_MOST_SUBJECTS], self.binding.profile.source(self.source)
        async with self.db.transaction(read_only=True) as tx:
            check = await check_of(tx, self.binding, source, detailed=True)
            seen = await check.recheck(tx, batch, self.by_row, self.after, _MOST_FINDINGS)
        examined = 0 if self.after else seen.examined  # the first page has counted them all
        self.after, self.subjects = seen.last_key, self.subjects[0 if seen.more else len(batch) :]
        return SourceResult(examined=examined, effort=Effort(narrowed=True), findings=seen.findings)
