"""Listing a source's drift, read-only: all of it, or some owners'."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from scanner.check.findings import Finding
from scanner.db.database import Database
from scanner.db.failures import RECORDED
from scanner.errors import ScannerError
from scanner.lanes.audit import AuditLane, SubjectsAuditLane
from scanner.plan.binding import Binding
from scanner.plan.rules import spelt_owners
from scanner.plan.walking import spelt_as
from scanner.profile.rules import Rule
from scanner.profile.sources import Derived
from scanner.runner.runner import Runner, ShowProgress
from scanner.runner.source_option import choose_sources, misfit, refused
from scanner.runner.tally import Tally
from scanner.store.cursors import Cursor
from scanner.store.page import Status

Pages = AsyncGenerator[Sequence[Finding], None]
_MOST_SETTLING = 50_000  # findings held in memory, before the walk waits for the oldest
_NAMED = 10


async def _owners_for(db: Database, binding: Binding, name: str, typed: Sequence[str]) -> list[str]:
    """Those of the typed owners that this source could have."""
    source = binding.profile.source(name)
    async with db.transaction(read_only=True) as tx:
        if isinstance(source, Rule):
            return await spelt_owners(tx, await binding.lookups.rule(tx, source), typed)
        column = await binding.lookups.owned_by(tx, source)
        if not isinstance(source, Derived):
            column = await binding.lookups.owner(tx)
        return await spelt_as(tx, column, typed) if column else []


@dataclass
class Audit:
    runner: Runner
    binding: Binding
    source: str
    owners: Sequence[str] | None  # None is everyone
    show: ShowProgress
    tally: Tally = field(default_factory=Tally)
    refusal: ScannerError | None = None  # the source does not fit the database, and is not read

    async def findings(self) -> Pages:
        """Gives each page's findings as they are known, outside any transaction."""
        if self.refusal or self.tally.problems:
            return
        owners = self.owners
        settle, held = await self._wait(), 0
        suspects: deque[tuple[float, Sequence[Finding]]] = deque()
        async for findings in self._whole() if owners is None else self._of_owners(owners):
            if not settle:
                yield findings
            elif findings:
                suspects.append((time.monotonic() + settle, findings))
                held += len(findings)
            while suspects and (held > _MOST_SETTLING or suspects[0][0] <= time.monotonic()):
                held -= len(suspects[0][1])
                yield await self._unchanged(*suspects.popleft())
        while suspects:
            yield await self._unchanged(*suspects.popleft())

    async def _wait(self) -> float:
        """`careful` does not apply to a source whose owners cannot be looked at again."""
        source = self.binding.profile.source(self.source)
        if not source.wait or isinstance(source, Derived):
            return source.wait
        async with self.runner.db.transaction(read_only=True) as tx:
            return source.wait if await self.binding.lookups.owned_by(tx, source) else 0

    async def _whole(self) -> Pages:
        tally = self.tally
        lane = AuditLane(self.runner.db, self.binding, cursor=Cursor(self.source))
        async for result in self.runner.pages(lane):
            if result.status is Status.FAILED:
                tally.problems.append(f"failed: {result.error}")
                return
            tally.examined += result.examined
            if result.skipped is not None:
                tally.skipped += 1
            if count := lane.cursor.sweep_not_compared:
                tally.not_compared[self.source] = count
            done = lane.cursor.sweep_examined
            expected = lane.cursor.sweep_expected if lane.cursor.watermark_id else done
            self.show(f"{self.binding.name}/{self.source}", done, expected)
            yield result.findings

    async def _of_owners(self, owners: Sequence[str]) -> Pages:
        async with self.runner.db.transaction(read_only=True) as tx:
            column = await self.binding.lookups.owned_by(
                tx, self.binding.profile.source(self.source)
            )
        if column or not owners:
            async for findings in self._of(owners, counting=True):
                yield findings
            return
        # With no column to go by, only the check itself can tell whose a row is.
        async for findings in self._whole():
            yield [finding for finding in findings if finding.owner in owners]

    async def _of(self, subjects: Sequence[str], by_row: bool = False, *, counting: bool) -> Pages:
        lane = SubjectsAuditLane(
            self.runner.db, self.binding, source=self.source, subjects=subjects, by_row=by_row
        )
        async for result in self.runner.pages(lane):
            if result.status is Status.FAILED:
                self.tally.problems.append(f"failed: {result.error}")
                return
            if counting:
                self.tally.examined += result.examined
            yield result.findings

    async def _unchanged(self, due: float, suspects: Sequence[Finding]) -> list[Finding]:
        await asyncio.sleep(due - time.monotonic())
        subjects = list(dict.fromkeys(finding.subject for finding in suspects))
        again = self._of(subjects, suspects[0].row is not None, counting=False)
        seen = {(f.subject, f.fingerprint) async for findings in again for f in findings}
        unchanged = [f for f in suspects if (f.subject, f.fingerprint) in seen]
        changing = {subject for subject, _ in seen} - {f.subject for f in unchanged}
        self.tally.settling += len(changing)
        self.tally.changing += sorted(changing)[: _NAMED - len(self.tally.changing)]
        return unchanged


async def audits_of(
    runner: Runner,
    bindings: Sequence[Binding],
    sources: Sequence[str],
    owners: Sequence[str] | None,
    show: ShowProgress,
) -> list[Audit]:
    """One for each source. One that is refused says so, and stops no other."""
    chosen = choose_sources(bindings, sources)
    audits = []
    for binding, name in chosen:
        audits.append(audit := Audit(runner, binding, name, owners, show))
        try:
            if problem := await misfit(runner.db, binding, [name]):
                audit.tally.problems.append(f"failed: {problem}")
            elif owners is not None:
                audit.owners = await _owners_for(runner.db, binding, name, owners)
        except RECORDED as error:
            audit.refusal = refused(f"{binding.name}/{name}", error)
    if owners and not any(audit.owners for audit in audits):
        raise ScannerError(f"{', '.join(map(repr, owners))} cannot be an owner of any source")
    return audits
