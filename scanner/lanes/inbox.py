"""The inbox page: take the oldest watched changes in, as one recheck for each owner.

Under the auto pace it looks at one source's owners at once, which spares storing their rechecks.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from scanner.findings.handling import most_findings
from scanner.findings.looking import look_again
from scanner.findings.touches import TakenIn, take_in
from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.profile.model import Profile
from scanner.store import inbox
from scanner.store.page import Status, Stop, open_page
from scanner.store.rechecks import FoundBy


@dataclass(frozen=True)
class InboxResult(FindingsResult):
    touched: int = 0  # how many owners the changes named, with repeats
    filed: int = 0  # how many it left to the recheck page

    @property
    def progressed(self) -> bool:
        return self.touched > 0

    def counts(self) -> dict[str, object]:
        return super().counts() | {"touched_count": self.touched}


class InboxLane(Lane[InboxResult]):
    kind, result, due, asks_first = "inbox", InboxResult, inbox.DUE, True
    schedules = ("scan", "watch")

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        return bool(profile.watched)

    def notice(self, result: Result) -> bool:
        """One source's repair may touch another's owners, and changes wait for earlier ones."""
        if not (isinstance(result, FindingsResult) and (done := result.handled)):
            return False
        if (done.written or done.deliveries) and len(self.binding.watched) > 1:
            return True
        return done.found_by is FoundBy.WATCH and not isinstance(result, InboxResult)

    async def work(self, sizes: Sizes, now: datetime | None) -> InboxResult:
        profile = self.binding.profile
        size = min(sizes(None), *(most_findings(profile, source) for source in self.sources))
        keep = [source.name for source in self.sources if source.watch] if self.auto else []
        opening = self.asking().into(inbox.OPENING)
        async with open_page(self.db, self.binding, now, opening) as page:
            changed, needs_upkeep = page.opening["changed"], page.opening["needs_upkeep"]
            if not (size and (changed or needs_upkeep)):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if needs_upkeep:
                await inbox.keep_up(page)
            taken = await take_in(page, size, self.due_by, keep) if changed else TakenIn()
            if not (taken.touched or needs_upkeep):
                raise Stop(Status.IDLE)
            result = InboxResult(Status.OK, size)
            if taken.kept:
                handled = await look_again(page, taken.kept)
                result = InboxResult.of_look(handled, size, len(taken.kept.batch))
        return replace(
            result,
            touched=taken.touched,
            filed=taken.filed,
            # A trickle of writes is left to the next tick, so that it goes in batches.
            drained=taken.touched < size,
            effort=result.effort._replace(
                walked=min(taken.touched, size) if result.examined else None
            ),
        )
