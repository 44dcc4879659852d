"""Auditing one source, and what there is to say of it afterwards."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from scanner.check.findings import Finding
from scanner.db.failures import RECORDED, describe
from scanner.log import log, without_passwords
from scanner.observe.status import Standing
from scanner.profile.references import Reference
from scanner.profile.rules import Rule
from scanner.profile.sources import HandWritten, Source
from scanner.report.chart import Chart, RowKey
from scanner.report.drift import Drift
from scanner.runner.audit import Audit
from scanner.wording import counted, not_compared_words

_BATCH = 2000  # findings that are placed on the chart at once


@dataclass
class Checked:
    audit: Audit
    found: int = 0
    drift: Drift | None = None
    chart: Chart | None = None
    uncharted: bool = False  # the chart's own statements failed

    @property
    def source(self) -> Source:
        return self.audit.binding.profile.source(self.audit.source)

    @property
    def examined(self) -> int:
        return self.audit.tally.examined

    @property
    def standing(self) -> Standing:
        if self.found:
            return Standing.WRONG
        return Standing.UNKNOWN if any(self.gaps(values=False)) else Standing.RIGHT

    def gaps(self, *, values: bool) -> Iterator[str]:
        """Why drift could be there unseen. An error's text may quote a stored value."""
        tally = self.audit.tally
        if refusal := self.audit.refusal:
            yield without_passwords(str(refusal)).partition(" was left out: ")[2]
        for problem in tally.problems:
            error = without_passwords(problem.removeprefix("failed: "))
            yield f"its check fails: {error}" if values else "its check fails"
        if tally.skipped:
            yield f"{counted(tally.skipped, 'row')} could not be checked"
        if tally.settling:
            yield f"{counted(tally.settling, 'finding')} kept changing, and did not settle"
        yield from map(not_compared_words, tally.not_compared.values())

    async def run(self) -> None:
        waiting: list[RowKey] = []
        async with aclosing(self.audit.findings()) as pages:
            async for findings in pages:
                waiting += await self._add(findings)
                while len(waiting) >= _BATCH:
                    await self._place(waiting[:_BATCH])
                    del waiting[:_BATCH]
        if waiting:
            await self._place(waiting)
        # One bar would say nothing, and the rows that a failed check never read would look right.
        counts = self.chart.counts if self.chart else []
        if len(counts) < 2 or not any(counts) or self.audit.tally.problems:
            self.chart = None

    async def _add(self, findings: Sequence[Finding]) -> list[RowKey]:
        if not findings:
            return []
        if not self.drift:
            lookups, source = self.audit.binding.lookups, self.source
            async with self.audit.runner.db.transaction(read_only=True) as tx:
                by_owner = isinstance(source, HandWritten)
                key = await (lookups.owners(tx) if by_owner else lookups.key(tx, source))
                keyless = isinstance(source, Rule) and (await lookups.rule(tx, source)).keyless
            self.drift = Drift(key, isinstance(source, Reference), keyless)
        self.found += len(findings)
        return [key for key in map(self.drift.add, findings) if key]

    async def _place(self, keys: Sequence[RowKey]) -> None:
        assert self.drift
        if self.uncharted:
            return
        binding, db = self.audit.binding, self.audit.runner.db
        # A group of a rule is many rows, so it has no one time of creation.
        grouped = isinstance(self.source, Rule) and bool(self.source.together)
        rows_exist = not (grouped or self.drift.kinds["missing"])
        try:
            async with db.transaction(read_only=True, schema=binding.schema) as tx:
                await tx.use_zone(self.source.time_zone)
                self.chart = self.chart or await Chart.of(tx, self.drift.key, rows_exist=rows_exist)
                await self.chart.add(tx, keys)
        except RECORDED as error:
            log.warning("no chart", source=self.audit.source, error=describe(error))
            self.chart, self.uncharted = None, True
