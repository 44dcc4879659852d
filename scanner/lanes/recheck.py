"""The recheck page: look again at the rows or owners whose time has come.

They are there to settle, after a write that failed, because someone asked or a watched write
touched them, or to see whether a repair has worked.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from scanner.check.findings import Check, Examined, Finding
from scanner.check.step import check_of
from scanner.db.failures import DATA_ERROR, RECORDED, describe
from scanner.db.isolation import Failure, Isolation
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.findings.handling import Occasion, handle, most_findings
from scanner.findings.touches import take_in
from scanner.findings.verdicts import judge
from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Effort, Result
from scanner.plan.walking import spelt_as
from scanner.profile.model import Profile
from scanner.profile.sources import Source
from scanner.store import inbox, marks, rechecks
from scanner.store.page import Page, Status, Stop, open_page
from scanner.store.rechecks import Heading, Recheck
from scanner.store.requests import Delivery, Outcome, Request


@dataclass(eq=False)
class RecheckLane(Lane[FindingsResult]):
    only: str | None = None
    due_by: datetime | None = None  # take only those that were due by then

    kind, result, asks_first = "recheck", FindingsResult, True

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        rechecked = any(source.settle or source.watch for source in profile.sources)
        verified = profile.sources and profile.repair and profile.verify_within
        return bool(profile.derived or rechecked or verified)

    @property
    def schedules(self) -> Sequence[str]:
        profile = self.binding.profile
        return ["scan", *["rollover"] * bool(profile.derived), *["watch"] * bool(profile.watched)]

    @property
    def _sources(self) -> list[str]:
        return [self.only] if self.only else self.binding.profile.source_names

    @property
    def _watched(self) -> list[str]:
        return [s.name for s in self.binding.profile.watched if self.only in (None, s.name)]

    def _opening(self) -> Sql:
        return rechecks.any_work(self._sources, self._watched, self.due_by)

    async def question(self, tx: Transaction) -> Sql:
        return Sql.concat("select due or changed or high from (", self._opening(), ") opening")

    def notice(self, result: Result) -> bool:
        asked = any(delivery.request.reason != "drift" for delivery in result.deliveries)
        mended = any(d.in_place and d.request.reason == "drift" for d in result.deliveries)
        return mended or (asked and bool(self.binding.profile.derived))

    async def work(self, sizes: Sizes, now: datetime | None) -> FindingsResult:
        profile, watched = self.binding.profile, self._watched
        most = min(most_findings(profile, profile.source(name)) for name in self._sources)
        size = min(sizes(None), most)
        async with open_page(self.db, self.binding, now, self._opening()) as page:
            if not (size and any(page.opening[name] for name in ("due", "changed", "high"))):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if page.opening["high"]:
                await inbox.keep_up(page)
            result, taken = await self._look(page, size)
            # A trickle of writes is left to the next tick, so that it goes in batches.
            wrote = result.handled and (result.handled.written or result.deliveries)
            left = taken >= size or (page.opening["changed"] and not taken) or page.opening["high"]
            if watched and not (left or (wrote and watched[1:])):
                drained = not await rechecks.any_due_now(page, self._sources, self.due_by)
                result = replace(result, drained=drained)
        walked = min(max(taken, result.examined), size) if result.examined else None
        return replace(result, effort=Effort(walked=walked), taken=taken)

    async def _look(self, page: Page, size: int) -> tuple[FindingsResult, int]:
        """What is stored goes first. It also gives the number of owners taken from the inbox."""
        taken, result, changed = 0, FindingsResult(Status.OK, size), page.opening["changed"]
        claimed = (
            await rechecks.claim(page, self._sources, size, self.due_by)
            if page.opening["due"]
            else None
        )
        if claimed:
            result = await _attempt(page, *claimed, size)
        # While earlier changes are still being worked off, later ones can wait where they are.
        if changed and not (claimed and claimed.batch[0].touched_at):
            taken, kept = await take_in(page, size, self.due_by, [] if claimed else self._watched)
            if kept:
                result = await _attempt(page, *kept, size)
        if not (claimed or taken or page.opening["high"]):
            raise Stop(Status.IDLE)
        return result, taken


async def _attempt(
    page: Page, heading: Heading, sweep: int, batch: Sequence[Recheck], size: int
) -> FindingsResult:
    try:
        async with page.tx.savepoint():
            return await _recheck(page, heading, sweep, batch, size)
    except RECORDED as error:
        problem = describe(error)
    rechecks.file(page, heading, [recheck.failed(problem) for recheck in batch])
    return FindingsResult(Status.FAILED, size, error=problem)


async def _recheck(
    page: Page, heading: Heading, sweep: int, batch: Sequence[Recheck], size: int
) -> FindingsResult:
    profile, source = page.binding.profile, page.binding.profile.source(heading.source)
    check = await check_of(page.tx, page.binding, source)
    if heading.walk not in ("", check.identity):
        # Keys of another table or key mean nothing. The new sweep will find their rows.
        if heading.by_row:
            return FindingsResult(Status.OK, size, len(batch))
        heading = Heading(source.name)

    answers = await _examine(page, check, heading, batch, most_findings(profile, source))
    pages = {id(seen): seen.findings for seen in answers.values() if isinstance(seen, Examined)}
    findings = [finding for some in pages.values() for finding in some]
    mendable = {
        k for k in ("wrong", "missing", "extra") if profile.action_of(source, k) != "report"
    }
    found = {finding.owner or "" for finding in findings if finding.kind in mendable}
    whole = [
        subject
        for subject, seen in answers.items()
        if isinstance(seen, Examined) and not (seen.more or heading.after_key)
    ]
    verdicts = await judge(page, check, heading, batch, {*whole} - found, found)
    failed = await _file_again(page, source, check, heading, batch, answers, verdicts.pending)

    acting = [recheck for recheck in batch if recheck.acts]
    looking = {recheck.subject for recheck in batch if not recheck.acts}
    findings = [finding for finding in findings if (finding.owner or "") not in looking]
    watched = batch[0].touched_at is not None
    occasion = Occasion(
        f"drift:{source.name}:{sweep}:recheck:{page.now.timestamp()}",
        sweep,
        {recheck.subject: recheck for recheck in acting},
        heading.by_row,
        drift=watched or heading.by_row or any(recheck.fingerprint for recheck in batch),
        watched=watched,
        known=await _known(page, source, batch, findings, [] if heading.by_row else whole),
    )
    handled = await handle(page, source, check, findings, occasion, verdicts)
    errors = [Delivery(Request(r.subject, "drift", ""), Outcome.FAILED, r.error) for r in failed]
    return FindingsResult(Status.OK, size, len(batch), handled.deliveries + errors, handled=handled)


async def _examine(
    page: Page, check: Check, heading: Heading, batch: Sequence[Recheck], most: int
) -> dict[str, Examined | Failure]:
    async def examine(subjects: Sequence[str]) -> dict[str, Examined]:
        seen = await check.recheck(page.tx, subjects, heading.by_row, heading.after_key, most)
        return dict.fromkeys(subjects, seen)

    groups = [[r.subject for r in batch if not r.alone], *([r.subject] for r in batch if r.alone)]
    return await Isolation(page.tx).run(groups, examine)


async def _file_again(
    page: Page,
    source: Source,
    check: Check,
    heading: Heading,
    batch: Sequence[Recheck],
    answers: Mapping[str, Examined | Failure],
    pending: Mapping[str, Recheck],
) -> list[Recheck]:
    """Those that failed, have more findings, or still wait for a verdict. It gives the first."""
    failed, looking = [], []
    unfinished: dict[str | None, list[Recheck]] = {}
    for recheck in batch:
        seen, later = answers[recheck.subject], pending.get(recheck.subject)
        if recheck.verify_until and not later:
            recheck = recheck._replace(found_at=None, verify_until=None, origin=None)
        if recheck.acts and isinstance(seen, Failure):
            if not await _is_nobody(page, source, heading, recheck, seen):
                failed.append(recheck.failed(seen.error, seen.attempted))
        elif recheck.acts and isinstance(seen, Examined) and seen.more:
            rest = recheck._replace(attempts=0, error=None, origin=None)
            unfinished.setdefault(seen.last_key, []).append(rest)
        elif later:
            looking.append(later)
    rechecks.file(page, heading, failed)
    rechecks.file(page, heading._replace(after_key=None), looking)
    for after, owners in unfinished.items():
        rechecks.file(page, Heading(source.name, False, check.identity, after), owners)
    if pending:
        await page.tx.flush()  # what follows may file the same owners
    return failed


async def _is_nobody(
    page: Page, source: Source, heading: Heading, recheck: Recheck, failure: Failure
) -> bool:
    """Whether a watched column held something that no owner can be, such as too large a number."""
    if heading.by_row or not recheck.touched_at or failure.state_class != DATA_ERROR:
        return False
    column = await page.binding.lookups.owned_by(page.tx, source)
    return bool(column and not await spelt_as(page.tx, column, [recheck.subject]))


async def _known(
    page: Page,
    source: Source,
    batch: Sequence[Recheck],
    findings: Sequence[Finding],
    whole: Sequence[str],
) -> set[str]:
    """The touched owners that were wrong already, which is no fault of what touched them."""
    profile = page.binding.profile
    if not batch[0].touched_at:
        return set()
    queued = (
        profile.action_of(source) == "request" and profile.repair and not profile.repair.in_place
    )
    known = {recheck.subject for recheck in batch if queued and recheck.verify_until}
    if profile.may_report(source):
        found = {finding.owner or "" for finding in findings}
        clean = [owner for owner in whole if owner not in found]
        known |= await marks.update_reported(page, source.name, list(found), clean)
    return known
