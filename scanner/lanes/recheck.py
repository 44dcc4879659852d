"""The recheck page: look again at the rows or owners whose time has come.

They are there to settle, after a write that failed, because someone asked or a watched write
touched them, or to see whether a repair has worked.
"""

from collections.abc import Sequence
from datetime import datetime

from scanner.findings.handling import most_findings
from scanner.findings.looking import look_again
from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.inbox import InboxResult
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.profile.model import Profile
from scanner.store import rechecks
from scanner.store.page import Status, Stop, open_page


class RecheckLane(Lane[FindingsResult]):
    kind, result, due, asks_first = "recheck", FindingsResult, rechecks.DUE, True

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        rechecked = any(source.wait or source.watch for source in profile.sources)
        verified = profile.sources and profile.repair and profile.verify_within
        return bool(profile.derived or profile.rules or rechecked or verified)

    @property
    def schedules(self) -> Sequence[str]:
        schedules = ["scan"]
        if self.binding.profile.derived:
            schedules.append("rollover")
        if self.binding.profile.watched:
            schedules.append("watch")
        return schedules

    def notice(self, result: Result) -> bool:
        filed = isinstance(result, InboxResult) and result.filed > 0
        asked = any(delivery.request.reason != "drift" for delivery in result.deliveries)
        unjudged = any(
            d.in_place and d.request.reason == "drift" and not d.healed for d in result.deliveries
        )
        return filed or unjudged or (asked and bool(self.binding.profile.derived))

    async def work(self, sizes: Sizes, now: datetime | None) -> FindingsResult:
        profile, asking = self.binding.profile, self.asking()
        size = min(sizes(None), *(most_findings(profile, source) for source in self.sources))
        async with open_page(self.db, self.binding, now, asking.into(rechecks.DUE)) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if not (claimed := await rechecks.claim(page, asking, size)):
                raise Stop(Status.IDLE)
            handled = await look_again(page, claimed)
        return FindingsResult.of_look(handled, size, len(claimed.batch))
