"""The source page: check the next rows of whichever source's turn it is, and deliver the drift."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

import asyncpg

from scanner.check.ahead import ReadAhead
from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Finding, TellEdge, Window
from scanner.check.places import NEIGHBOURS, places_of
from scanner.check.preview import Preview, Previewer, has_no_rows, preview_of
from scanner.check.step import RowFault, Step, check_at, take_step
from scanner.db.failures import RECORDED, describe
from scanner.db.replica import Unusable
from scanner.db.transaction import Transaction
from scanner.delivery.writes import MOST_ROWS
from scanner.findings.accepting import follow_sweep
from scanner.findings.filling import MOST_FILLED, fill, is_a_fill, may_fill
from scanner.findings.handling import Handled, handle, most_findings
from scanner.findings.sighting import Look, Sighting
from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.lane import ENDINGS, Lane, Sizes
from scanner.lanes.result import Effort, Remark
from scanner.plan.binding import Binding
from scanner.profile.sources import Fuse
from scanner.store import cursors, doubts, marks
from scanner.store.cursors import Cursor
from scanner.store.due_work import END_OF_TIME, Asking
from scanner.store.page import Page, Status, Stop, open_page


@dataclass(frozen=True)
class SourceResult(FindingsResult):
    skipped: str | None = None  # the key of the row that it stepped over
    finished_sweep: bool = False
    cursor: Cursor | None = None  # as the page left it
    findings: Sequence[Finding] = ()
    window: Window | None = None

    @classmethod
    def of(cls, step: Step) -> "SourceResult":
        return cls(
            Status.OK if step.seen else Status.FAILED,
            step.size,
            step.seen.examined if step.seen else 0,
            error=step.error,
            effort=Effort(
                narrowed=bool(step.error or step.start.suspect_rows),
                walked=step.seen.walked if step.seen else None,
                fixed=step.seen.fixed if step.seen else 0,
                locking=0.0 if isinstance(step.check, DeclaredCheck) else None,
            ),
            source=step.start.source,
            skipped=step.skipped,
            finished_sweep=step.end.watermark_id is None,
            cursor=step.end,
            findings=step.seen.findings if step.seen else (),
            window=step.window,
        )

    def read_in(self, seconds: float) -> "SourceResult":
        return replace(self, effort=self.effort._replace(ahead=seconds))

    @property
    def progressed(self) -> bool:
        return True  # even a window with no rows moves the cursor

    def counts(self) -> dict[str, object]:
        return super().counts() | ({} if self.skipped is None else {"skipped": self.skipped})

    def remarks(self) -> Iterator[Remark]:
        if self.skipped is not None:
            yield "error", "row skipped", {"key": self.skipped, "error": self.error}
        else:
            yield from super().remarks()
        if self.finished_sweep:
            yield "info", "sweep finished", {}


@dataclass(eq=False)
class SourceLane(Lane[SourceResult]):
    # If eager, the replica must have all that was committed by then: by default, by the first page.
    since: datetime | None = None
    _previewer: Previewer | None = field(init=False, default=None)
    _ahead: ReadAhead[Preview] = field(init=False)
    _left_at: Cursor | None = field(init=False, default=None)  # by its last page, if that went well
    _filling: set[str] = field(init=False, default_factory=set)  # sources

    kind, result, due = "source", SourceResult, cursors.DUE

    def __post_init__(self) -> None:
        if self.db.replica:
            self._previewer = Previewer(self.db.replica, self.binding, most_findings)
        self._ahead = ReadAhead(self.db, self._check_ahead)

    async def work(self, sizes: Sizes, now: datetime | None) -> SourceResult:
        at, self._left_at = self._left_at, None
        try:
            result = await self._page(sizes, now, at)
            if result.source and is_a_fill(result.examined, result.handled):
                self._filling.add(result.source)
            else:
                self._filling.discard(result.source or "")
                self._left_at = result.cursor if self.only and result.status is Status.OK else None
            return result
        finally:
            if not self._left_at:
                self._ahead.drop()

    async def _page(self, sizes: Sizes, now: datetime | None, at: Cursor | None) -> SourceResult:
        """A clean page has no savepoint, so a failure is recorded by a second transaction."""
        asking = self.asking([source for source in self.sources if sizes(source.name)])
        cursor = result = preview = None
        try:
            if at and (checked := await self._ahead.next(at, sizes(at.source))):
                cursor, preview = at, checked.result.counted_from(at)
                async with self._claim_again(cursor, now) as page:
                    result = (await _confirm(page, preview)).read_in(checked.seconds)
            elif self._previewer and asking.sources:
                await self._previewer.replica.require()
                async with open_page(self.db, self.binding, now, cursors.peeking(asking)) as peek:
                    if not (cursor := Cursor.of(peek.opening)):
                        raise Stop(Status.IDLE)
                    check = await check_at(peek.tx, self.binding, cursor)
                if self.eager:
                    self.since = self.since or peek.opening["clock"]
                size = sizes(cursor.source)
                preview = await self._previewer.preview(peek, cursor, check, size, self.since)
                async with self._claim_again(cursor, now) as page:
                    result = await _confirm(page, preview)
            else:
                claim = cursors.claiming(asking, has_data=False)
                async with open_page(self.db, self.binding, now, claim) as page:
                    cursor = Cursor.of(page.opening) or await self._claim_new_sweep(page, asking)
                    if cursor.source in self._filling:
                        result = await _fill(page, cursor, sizes(cursor.source))
                    else:
                        result = await _advance(page, cursor, sizes(cursor.source), page.now)
            return result
        except Unusable:
            raise Stop(Status.HELD) from None
        except (RowFault, *ENDINGS) as error:
            if cursor is None:
                raise
            if self._previewer and isinstance(error, Stop) and error.status is Status.IDLE:
                raise  # a result that names a source would be followed by another page at once
            failure, size = error, sizes(cursor.source)
        if isinstance(failure, asyncpg.ProgramLimitExceededError):
            # In delivery, only an owner too long for an index is the fault of a row.
            halved = min(size, max(1, (cursor.suspect_rows or 2 * size) // 2))
            failure = RowFault(describe(failure), result.size if result else halved)
        try:
            if isinstance(failure, (RowFault, *RECORDED)):
                return await self._record(cursor, size, failure, now, preview)
        except ENDINGS as error:
            failure = error
        return self.ended(failure, size, cursor.source)

    async def _check_ahead(self, at: Cursor, size: int, tell: TellEdge) -> Preview:
        binding = self.binding
        if self._previewer:
            async with open_page(self.db, binding, None, cursors.peeking(self.asking())) as peek:
                check = await check_at(peek.tx, binding, at)
            return await self._previewer.preview(peek, at, check, size, self.since, tell)
        most = most_findings(binding.profile, binding.profile.source(at.source))
        async with self.db.transaction(read_only=True, schema=binding.schema) as tx:
            step = await take_step(tx, binding, at, size, most=most, tell=tell)
            preview = await preview_of(tx, binding, step, at.sweep_started_at or END_OF_TIME)
        return replace(preview, on_primary=True)

    async def _claim_new_sweep(self, page: Page, asking: Asking) -> Cursor:
        if asking.sources and not await nothing_to_scan(page.tx, self.binding):
            for row in await page.fetch(cursors.claiming(asking, has_data=True)):
                return Cursor(*row)
        raise Stop(Status.IDLE)

    @asynccontextmanager
    async def _claim_again(self, cursor: Cursor, now: datetime | None) -> AsyncIterator[Page]:
        """A page with this cursor, unless another scanner has it or has moved it."""
        asking = self.asking([self.binding.profile.source(cursor.source)])
        asking = asking._replace(rests=[0], eager=True, preempts_before=END_OF_TIME)
        claim = cursors.claiming(asking, has_data=True)
        async with open_page(self.db, self.binding, now, claim) as page:
            if Cursor.of(page.opening) != cursor:
                raise Stop(Status.YIELDED)
            yield page

    async def _record(
        self,
        cursor: Cursor,
        size: int,
        failure: Exception,
        now: datetime | None,
        preview: Preview | None,
    ) -> SourceResult:
        """If it yields, the scanner that has the cursor now will meet the same failure."""
        async with self._claim_again(cursor, now) as page:
            if isinstance(failure, RowFault):
                try:
                    async with page.tx.savepoint():
                        as_of = preview.as_of if preview else page.now
                        return await _advance(page, cursor, size, as_of, failure)
                except RECORDED as error:
                    failure = error
            cursors.fail(page, cursor, describe(failure), back_off=True)
        return SourceResult(Status.FAILED, size, error=describe(failure), source=cursor.source)


async def _advance(
    page: Page, cursor: Cursor, size: int, as_of: datetime, fault: RowFault | None = None
) -> SourceResult:
    """If this page begins a sweep, its coverage counts from `as_of`."""
    binding = page.binding
    most = most_findings(binding.profile, binding.profile.source(cursor.source))
    step = await take_step(page.tx, binding, cursor, size, as_of, most=most, fault=fault)
    return await _act_on(page, step)


async def _fill(page: Page, cursor: Cursor, size: int) -> SourceResult:
    """Write the next rows first, and then check them as any page does."""
    began, check = time.monotonic(), await check_at(page.tx, page.binding, cursor)
    if not may_fill(check, cursor, page.binding.profile):
        return await _advance(page, cursor, size, page.now)
    filled, seen = await fill(page, check, cursor, size := min(size, MOST_FILLED))
    at = replace(cursor, sweep_findings=cursor.sweep_findings + len(filled.written))
    step = await take_step(page.tx, page.binding, at, size, most=MOST_ROWS, check=check, seen=seen)
    result = await _act_on(page, step)
    handled = (result.handled or Handled(cursor.source)).after(filled)
    effort = result.effort._replace(locking=time.monotonic() - began, locked=len(handled.written))
    return replace(result, handled=handled, effort=effort)


async def _confirm(page: Page, preview: Preview) -> SourceResult:
    if step := await preview.confirmed(page):
        return await _act_on(page, step)
    return await _advance(page, preview.start, preview.size, preview.as_of)


async def _act_on(page: Page, step: Step) -> SourceResult:
    name = step.start.source
    profile, source = page.binding.profile, page.binding.profile.source(name)
    result, sweep, end = SourceResult.of(step), step.start.sweep, step.end
    if step.seen is None:
        cursors.fail(page, end, str(step.error), back_off=False)
        return result
    # A careful source's findings only settle here, and its fuse is judged at their second look.
    careful = source.careful and step.check.settles and profile.action_of(source) != "report"
    findings, reason = step.seen.findings, source.fuse.blown(end.sweep_findings, end.sweep_examined)
    if findings and reason and not careful and step.start.fused_sweep != sweep:
        await cursors.blow_fuse(page, name, sweep, reason)
        return SourceResult(Status.PAUSED, step.size, error=reason, source=name)

    start = step.start.cursor_id
    if start is None and any(entry.action == "write" for entry in profile.derived):
        await doubts.note_reads(page, name, await step.check.reads(page.tx))
    if findings:
        await page.lock_delivery()
        sightings = await _sightings(page, step, profile.careful_fuse(source) if careful else None)
        began = time.monotonic()
        key = f"drift:{name}:{sweep}:{'start' if start is None else start}"
        look = Look(source, step.check, sweep, key, step.window)
        handled = await handle(page, look, sightings)
        result = replace(result, deliveries=handled.deliveries, handled=handled)
        if result.effort.locking is not None:
            locking, locked = time.monotonic() - began, len(handled.written)
            result = replace(result, effort=result.effort._replace(locking=locking, locked=locked))
    if careful and (start is None or result.finished_sweep):
        await follow_sweep(page, source, end)
    if step.skipped is not None:
        marks.skip(page, name, sweep, step.skipped, str(step.error))
    cursors.save(page, end, step.seen.examined)
    return result


async def _sightings(page: Page, step: Step, fuse: Fuse | None) -> list[Sighting]:
    assert step.seen is not None
    if not fuse:
        return [Sighting(finding) for finding in step.seen.findings]
    places = await places_of(page.tx, step, too_many=fuse.most_among(NEIGHBOURS) + 1)
    pairs = zip(step.seen.findings, places, strict=True)
    return [Sighting.placed(finding, step.start.sweep, place) for finding, place in pairs]


async def nothing_to_scan(tx: Transaction, binding: Binding) -> bool:
    """Whether the application has no data yet. Asked first, since even a claim is a write."""
    if binding.profile.derived or await cursors.any_sweeping(tx, binding.name):
        return False
    return await has_no_rows(tx, binding)
