"""Walking a source read-only. The cursor is in memory, so nothing has to be installed."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from scanner.batch.runner import Runner, Tally
from scanner.db.database import Database
from scanner.db.failures import RECOVERABLE, Cancelled, describe
from scanner.db.transaction import Transaction
from scanner.pages.page import RECORDED
from scanner.pages.poison import Search, row_may_cause
from scanner.pages.results import Kind, PageResult, Status
from scanner.pages.walk import Check, Examined, estimate_rows, greatest_key
from scanner.profile.binding import Binding

Findings = Sequence[tuple[str, str | None]]


class _Walk:
    def __init__(self, db: Database, binding: Binding, source: str) -> None:
        self._db, self._binding, self._source = db, binding, binding.profile.source(source)
        self._watermark: str | None = None
        self._search = Search()
        self.expected = 0
        self.seen = Examined()

    async def page(self, size: int) -> PageResult:
        result = PageResult(self._binding.name, Kind.SOURCE, source=self._source.name)
        result.size, tx, search = self._search.limit(size), None, replace(self._search)
        try:
            async with self._db.transaction(read_only=True) as tx:
                seen = await self._examine(tx, search, result)
            self._search = search
            if seen:
                self.seen, result.examined = seen, seen.examined
        except (*RECORDED, Cancelled) as error:
            result.fail(describe(error))
            result.narrowed = False
        result.seconds = tx.elapsed if tx else 0.0
        return result

    async def _examine(
        self, tx: Transaction, search: Search, result: PageResult
    ) -> Examined | None:
        key = await self._binding.key(tx, self._source)
        if self._watermark is None:
            self._watermark = await greatest_key(tx, key)
            self.expected = await estimate_rows(tx, key)
        if self._watermark is None:
            return Examined()
        check = Check(self._source.check, key, await self._binding.owner(tx), detailed=True)
        place = self.seen.last_key, self._watermark, result.size
        result.narrowed = search.suspect_rows is not None
        try:
            async with tx.savepoint():
                seen = await check.examine(tx, *place, None)
        except RECOVERABLE as error:
            if not row_may_cause(error):
                raise
            result.narrowed = True
            if step := await search.failed(tx, check, *place, error):
                result.skipped, result.error = step.last_key, describe(error)
            else:
                result.fail(describe(error))
            return step
        search.passed(seen)
        return seen


async def audit(
    runner: Runner, binding: Binding, source: str, tally: Tally
) -> AsyncGenerator[Findings, None]:
    """Gives each page's findings as it is read, outside any transaction."""
    label, walk = f"{binding.name}/{source}", _Walk(runner.db, binding, source)
    while True:
        result = await runner.page(binding.profile, Kind.SOURCE, source, walk.page)
        if result.status is Status.FAILED:
            tally.problems.append(f"failed: {result.error}")
            return
        tally.add(result)
        tally.skipped += result.skipped is not None
        runner.show(label, tally.examined, walk.expected if walk.seen.more else tally.examined)
        yield walk.seen.findings
        if not walk.seen.more:
            return
