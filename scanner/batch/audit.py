"""Walking a source read-only. The cursor is in memory, so nothing has to be installed."""

from collections.abc import AsyncGenerator, Sequence

from scanner.batch.runner import Runner, Tally
from scanner.db.database import Database
from scanner.db.failures import Cancelled, describe
from scanner.pages.page import RECORDED
from scanner.pages.results import Kind, PageResult, Status
from scanner.pages.walk import Check, Examined, estimate_rows, greatest_key
from scanner.profile.binding import Binding

Findings = Sequence[tuple[str, str | None]]


class _Walk:
    def __init__(self, db: Database, binding: Binding, source: str) -> None:
        self._db, self._binding, self._source = db, binding, binding.profile.source(source)
        self._watermark: str | None = None
        self.expected = 0
        self.seen = Examined()

    async def page(self, size: int) -> PageResult:
        binding, source = self._binding, self._source
        result = PageResult(binding.name, Kind.SOURCE, source=source.name, size=size)
        tx, seen = None, Examined()
        try:
            async with self._db.transaction(read_only=True) as tx:
                key = await binding.key(tx, source)
                if self._watermark is None:
                    self._watermark = await greatest_key(tx, key)
                    self.expected = await estimate_rows(tx, key)
                if self._watermark is not None:
                    check = Check(source.check, key, await binding.owner(tx), detailed=True)
                    seen = await check.examine(tx, self.seen.last_key, self._watermark, size, None)
            self.seen, result.examined = seen, seen.examined
        except (*RECORDED, Cancelled) as error:
            result.fail(describe(error))
        result.seconds = tx.elapsed if tx else 0.0
        return result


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
        runner.show(label, tally.examined, walk.expected if walk.seen.more else tally.examined)
        yield walk.seen.findings
        if not walk.seen.more:
            return
