"""A source page's look at the replica, and having what it found there confirmed on the primary.

No transaction is open on the primary while the replica reads. The page then claims its cursor, and
yields if another scanner has moved it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from scanner.check.findings import Check, Finding, TellEdge
from scanner.check.hand_written import HandWrittenCheck
from scanner.check.null_keys import count_null_keys
from scanner.check.step import RowFault, Step, check_of, take_step
from scanner.db.failures import RECORDED, RECOVERABLE, ConnectionLost, describe, state_class
from scanner.db.replica import EVER, NotYet, Replica
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.plan.lookups import Stale
from scanner.plan.walking import greatest_key
from scanner.profile.model import Profile
from scanner.profile.sources import Source
from scanner.store.cursors import Cursor
from scanner.store.page import Page, Status, Stop

_ATTEMPTS = 3  # in a recovery conflict, each with half the rows


@dataclass(frozen=True)
class Preview:
    """What the replica, or a window that was checked ahead, showed of a page."""

    as_of: datetime  # it had every commit up to then
    check: Check
    start: Cursor
    size: int
    step: Step | None = None  # None if the primary has to check these rows itself
    on_primary: bool = False

    def counted_from(self, at: Cursor) -> "Preview":
        return replace(self, start=at, step=self.step and self.step.counted_from(at))

    async def confirmed(self, page: Page) -> Step | None:
        """The step with only the findings that the primary has too. None is as for `step`."""
        source, step = page.binding.profile.source(self.start.source), self.step
        if await check_of(page.tx, page.binding, source) != self.check:
            raise Stale
        if not (step and step.seen and step.seen.findings):
            return step
        action_for, found_there = page.binding.profile.action_for, step.seen.findings
        actions = {action_for(source, each.kind, each.guarded) for each in found_there}
        if self.on_primary and actions == {"write"} and not self.check.settles:
            return step  # the write computes them again
        subjects = [finding.subject for finding in found_there]
        try:
            async with page.tx.savepoint():
                seen = await self.check.recheck(page.tx, subjects, True, None, len(subjects))
        except RECOVERABLE:
            return None  # checking the whole page will tell which row, if any, is at fault
        if source.careful:
            # One that differs here has changed since it was found, which the fuse has to know.
            first = {finding.subject: finding for finding in step.seen.findings}
            findings = []
            for finding in seen.findings:
                as_found = first.get(finding.subject, Finding(None))
                findings.append(
                    finding._replace(fingerprint=as_found.fingerprint, place=as_found.place)
                )
            seen = replace(seen, findings=findings)
        found = len(seen.findings)
        return replace(
            step,
            seen=replace(step.seen, found=found, findings=seen.findings),
            end=replace(step.end, sweep_findings=step.start.sweep_findings + found),
        )


@dataclass
class Previewer:
    """Reads one lane's pages on the replica, and remembers what each source waits for there."""

    replica: Replica
    binding: Binding
    most_findings: Callable[[Profile, Source], int]  # that one page can handle
    _awaited: dict[str, datetime] = field(default_factory=dict)
    _doubts: dict[str, int] = field(default_factory=dict)  # as counted when that wait began
    _errors: dict[str, str] = field(default_factory=dict)  # that may only have been due to lag
    _logged: datetime | None = None

    async def preview(
        self,
        peek: Page,
        cursor: Cursor,
        check: Check,
        size: int,
        since: datetime | None,
        tell: TellEdge | None = None,
    ) -> Preview:
        """`peek` is the page, now ended, that read the cursor and planned the check."""
        name, clock = cursor.source, peek.opening["clock"]
        if owed := peek.opening["owed_at"]:
            self._awaited.setdefault(name, owed)  # the first, or a stream of them would starve it
        if cursor.watermark_id is None and cursor.doubts != cursor.doubts_answered:
            # A sweep answers only those doubts whose causes the replica is known to have.
            if name not in self._doubts:
                self._doubts[name], self._awaited[name] = cursor.doubts, clock
            cursor = replace(cursor, doubts=self._doubts[name])
        # No page may see older data than its sweep's coverage claims.
        moments = since, cursor.sweep_started_at, self._awaited.get(name)
        since = max((moment for moment in moments if moment and moment <= clock), default=EVER)
        try:
            preview = await self._insist(peek, cursor, check, size, since, tell)
        except NotYet:
            if since != self._logged:
                self._logged, why = since, self._errors.get(name)
                fields = {"profile": self.binding.name, "source": name, "error": why}
                log.info("waiting for the replica", until=since.isoformat(), **fields)
            raise
        except (Stale, *RECORDED) as error:
            # It may lack a migration, so it is believed only once it has replayed up to now.
            if name in self._errors and not isinstance(error, Stale):
                self._forget(name)
                raise ProfileError(f"on the replica: {describe(error)}") from None
            self._awaited[name] = clock
            if not isinstance(error, Stale):
                self._errors[name] = describe(error)
            raise Stale from None
        self._forget(name)
        return preview

    def _forget(self, source: str) -> None:
        self._awaited.pop(source, None)
        self._doubts.pop(source, None)
        self._errors.pop(source, None)

    async def _insist(
        self,
        peek: Page,
        cursor: Cursor,
        check: Check,
        size: int,
        since: datetime,
        tell: TellEdge | None,
    ) -> Preview:
        fault, conflicts = None, 0
        while True:
            try:
                async with self.replica.transaction(self.binding.schema, since) as (tx, as_of):
                    preview = Preview(min(as_of, peek.now), check, cursor, size)
                    return await self._read(tx, peek, preview, fault, tell)
            except RowFault as error:
                if tell:
                    raise  # only an ordinary page narrows a fault down
                if error.size == 1 and cursor.suspect_rows is not None:
                    return replace(preview, size=1)  # only the primary may have a row skipped
                fault = error
            except (ConnectionLost, *RECOVERABLE) as error:
                if not (isinstance(error, ConnectionLost) or state_class(error) == "40"):
                    raise
                if (conflicts := conflicts + 1) == _ATTEMPTS:
                    raise ConnectionLost(f"on the replica: {describe(error)}") from None
                fields = {"profile": self.binding.name, "source": cursor.source}
                log.info("the replica cut a page short", error=describe(error), **fields)
                size = max(1, size // 2)

    async def _read(
        self,
        tx: Transaction,
        peek: Page,
        preview: Preview,
        fault: RowFault | None,
        tell: TellEdge | None,
    ) -> Preview:
        binding, cursor, check = self.binding, preview.start, preview.check
        most = self.most_findings(binding.profile, binding.profile.source(cursor.source))
        step = await take_step(
            tx,
            binding,
            cursor,
            preview.size,
            preview.as_of,
            most=most,
            fault=fault,
            check=check,
            tell=tell,
        )
        maybe_empty = step.start.watermark_id is None and not peek.opening["sweeping"]
        if maybe_empty and await has_no_rows(tx, binding):
            raise Stop(Status.IDLE)
        return await preview_of(tx, binding, step, preview.as_of)


async def preview_of(tx: Transaction, binding: Binding, step: Step, as_of: datetime) -> Preview:
    confirmable = await _found_by_owner(tx, step)
    await binding.lookups.confirm(tx)
    return Preview(as_of, step.check, step.start, step.size, step if confirmable else None)


async def _found_by_owner(tx: Transaction, step: Step) -> bool:
    """Whether looking only at these owners' rows finds them too.

    It does not if a check has no `owner` column, or blames a row on some other row's owner.
    """
    if not (isinstance(step.check, HandWrittenCheck) and step.seen and step.seen.findings):
        return True
    owners = [finding.subject for finding in step.seen.findings]
    try:
        async with tx.savepoint():
            seen = await step.check.recheck(tx, owners, False, None, len(owners))
    except RECOVERABLE:
        return False
    return len(seen.findings) == len(owners)


async def has_no_rows(tx: Transaction, binding: Binding) -> bool:
    """Whether the application has no data yet. A declared entry may still have rows missing."""
    if binding.profile.derived or binding.profile.rules:
        return False
    try:
        async with tx.savepoint():
            for source in (None, *binding.profile.sources):
                key = await (
                    binding.lookups.key(tx, source) if source else binding.lookups.owners(tx)
                )
                if await greatest_key(tx, key) is not None:
                    return False
                if source and await count_null_keys(tx, source, key):
                    return False
    except RECORDED:
        return False  # the source that this breaks will record it
    return True
