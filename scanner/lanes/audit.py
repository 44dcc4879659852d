"""The audit page: a source page that only reads. Its cursor is kept in memory."""

from dataclasses import dataclass, replace
from datetime import datetime

from scanner.check.step import RowFault, take_step
from scanner.lanes.lane import ENDINGS, Lane, Sizes
from scanner.lanes.source import SourceResult
from scanner.store.cursors import Cursor


@dataclass(eq=False, kw_only=True)
class AuditLane(Lane[SourceResult]):
    cursor: Cursor

    kind, result = "source", SourceResult

    async def work(self, sizes: Sizes, now: datetime | None) -> SourceResult:
        source, size, fault = self.cursor.source, sizes(self.cursor.source), None
        while True:
            try:
                async with self.db.transaction(read_only=True) as tx:
                    step = await take_step(tx, self.binding, self.cursor, size, fault=fault)
            except RowFault as error:
                fault = error
            except ENDINGS as error:
                return self.ended(error, size, source)
            else:
                self.cursor = step.end
                return replace(SourceResult.of(step), finished_sweep=False)
