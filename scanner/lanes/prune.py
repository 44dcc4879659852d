"""The prune page: after a sweep, remove what is stored about what is gone, and old history."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from scanner.db.failures import DATA_ERROR
from scanner.db.isolation import Failure, Isolation
from scanner.db.transaction import Transaction
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Remark, Result
from scanner.lanes.source import SourceResult
from scanner.plan.walking import look_up
from scanner.store import activity, causes, journal, pruning
from scanner.store.page import Page, Status, Stop, open_page

_BATCH = 500


class PruneResult(Result):
    """`examined` is the number of rows removed."""

    def remarks(self) -> Iterator[Remark]:
        if self.error:
            yield "error", "pruning failed", {"error": self.error}
        elif self.examined:
            yield "info", "pruned", {"rows": self.examined}


@dataclass(eq=False)
class PruneLane(Lane[PruneResult]):
    owed: bool = False  # from the end of a sweep until a page leaves nothing

    kind, result, reported = "prune", PruneResult, False

    async def question(self, tx: Transaction) -> bool:
        return self.owed

    def notice(self, result: Result) -> bool:
        if isinstance(result, PruneResult) and result.status is not Status.YIELDED:
            self.owed = result.examined > 0 and not result.drained
        swept = isinstance(result, SourceResult) and result.finished_sweep
        self.owed |= swept
        return swept

    async def work(self, sizes: Sizes, now: datetime | None) -> PruneResult:
        if not self.owed:
            raise Stop(Status.IDLE)
        async with open_page(self.db, self.binding, now, pruning.REACHED) as page:
            await page.lock_delivery()
            start, stale = page.opening["reached"], await pruning.delete_stale(page, _BATCH)
            if keep := self.settings.journal_keep:
                stale += await journal.prune(page, keep, _BATCH) + await causes.prune(page, keep)
            stale += await activity.prune(page)
            rows = await pruning.receipts_after(page, start, _BATCH)
            gone = await _gone(page, [row["owner_id"] for row in rows if not row["marked"]])
            reached = rows[-1]["owner_id"] if len(rows) == _BATCH else None
            if (pruned := stale + len(gone)) or reached != start:
                await pruning.save(page, gone, reached, pruned)
        return PruneResult(Status.OK, _BATCH, pruned, drained=stale < _BATCH and not rows)


async def _gone(page: Page, owners: list[str]) -> list[str]:
    if not page.binding.profile.owners:
        return owners
    find = partial(look_up, page.tx, await page.binding.lookups.owners(page.tx))
    # Text that is no value of the key's type is left from an earlier key.
    return [
        owner
        for owner, found in (await Isolation(page.tx).run([owners], find)).items()
        if (found.state_class == DATA_ERROR if isinstance(found, Failure) else found.stored is None)
    ]
