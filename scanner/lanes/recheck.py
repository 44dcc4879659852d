"""The recheck page: look again at the rows or owners whose time has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from scanner.check.findings import Examined
from scanner.check.step import check_of
from scanner.db.failures import RECORDED, describe
from scanner.db.isolation import Failure, Isolation
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.delivery.deliver import MOST_OWNERS
from scanner.lanes.findings import FindingsResult, handle, most_findings
from scanner.lanes.lane import Lane, Result, Sizes, Status
from scanner.profile.model import Profile
from scanner.store import rechecks
from scanner.store.page import Page, Stop, open_page
from scanner.store.rechecks import Heading, Recheck
from scanner.store.requests import Delivery, Outcome, Request


@dataclass(eq=False)
class RecheckLane(Lane[FindingsResult]):
    only: str | None = None
    due_by: datetime | None = None  # take only those that were due by then

    kind, result, schedules = "recheck", FindingsResult, ("scan", "rollover")

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        return bool(profile.derived) or any(source.settle for source in profile.sources)

    @property
    def _sources(self) -> list[str]:
        return [self.only] if self.only else self.binding.profile.source_names

    async def question(self, tx: Transaction) -> Sql:
        return rechecks.any_due(self._sources, self.due_by)

    def notice(self, result: Result) -> bool:
        return any(delivery.request.reason != "drift" for delivery in result.deliveries)

    async def work(self, sizes: Sizes, now: datetime | None) -> FindingsResult:
        size, opening = min(sizes(None), MOST_OWNERS), rechecks.any_due(self._sources, self.due_by)
        async with open_page(self.db, self.binding, now, opening) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if not (claimed := await rechecks.claim(page, self._sources, size, self.due_by)):
                raise Stop(Status.IDLE)
            heading, sweep, batch = claimed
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

    async def examine(group: Sequence[Recheck]) -> dict[Recheck, Examined]:
        subjects, most = [recheck.subject for recheck in group], most_findings(profile, source)
        seen = await check.recheck(page.tx, subjects, heading.by_row, heading.after_key, most)
        return dict.fromkeys(group, seen)

    groups = [[r for r in batch if not r.alone], *([r] for r in batch if r.alone)]
    findings, failed = {}, []
    unfinished: dict[str | None, list[Recheck]] = {}
    for recheck, seen in (await Isolation(page.tx).run(groups, examine)).items():
        if isinstance(seen, Failure):
            failed.append(recheck.failed(seen.error, seen.attempted))
            continue
        findings[id(seen)] = seen.findings
        if seen.more:
            unfinished.setdefault(seen.last_key, []).append(
                recheck._replace(attempts=0, error=None)
            )
    rechecks.file(page, heading, failed)
    for after, owners in unfinished.items():
        rechecks.file(page, Heading(source.name, False, check.identity, after), owners)

    drift = heading.by_row or any(recheck.fingerprint for recheck in batch)
    handled = await handle(
        page,
        source,
        check,
        [finding for some in findings.values() for finding in some],
        f"drift:{source.name}:{sweep}:recheck:{page.now.timestamp()}",
        sweep,
        {recheck.subject: recheck for recheck in batch} if drift else {},
        drift=drift,
    )
    errors = [Delivery(Request(r.subject, "drift", ""), Outcome.FAILED, r.error) for r in failed]
    return FindingsResult(Status.OK, size, len(batch), handled.deliveries + errors, handled=handled)
