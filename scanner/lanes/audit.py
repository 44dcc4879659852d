"""Audit pages, which only read. They keep their place in memory, and so need no install."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from scanner.check.ahead import ReadAhead
from scanner.check.findings import TellEdge
from scanner.check.step import RowFault, Step, check_of, take_step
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
    _ahead: ReadAhead[Step] = field(init=False)

    kind, result = "source", SourceResult

    def __post_init__(self) -> None:
        self._ahead = ReadAhead(self.db, self._step)

    @property
    def finished(self) -> bool:
        return bool(self.cursor.sweep) and self.cursor.watermark_id is None

    async def work(self, sizes: Sizes, now: datetime | None) -> SourceResult:
        if self.finished:
            raise Stop(Status.IDLE)
        source, size, fault = self.cursor.source, sizes(self.cursor.source), None
        if checked := await self._ahead.next(self.cursor, size):
            return self._taken(checked.result.counted_from(self.cursor)).read_in(checked.seconds)
        while True:
            try:
                return self._taken(await self._step(self.cursor, size, fault=fault))
            except RowFault as error:
                fault = error
            except ENDINGS as error:
                return self.ended(error, size, source)

    async def _step(
        self, at: Cursor, size: int, tell: TellEdge | None = None, fault: RowFault | None = None
    ) -> Step:
        async with self.db.transaction(read_only=True) as tx:
            step = await take_step(
                tx,
                self.binding,
                at,
                size,
                most=_MOST_FINDINGS,
                detailed=True,
                fault=fault,
                tell=tell,
            )
            await self.binding.lookups.confirm(tx)
        return step

    def _taken(self, step: Step) -> SourceResult:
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
