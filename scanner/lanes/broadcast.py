"""The catalog page of a profile with `schemas`: pass changes that name no tenant to them all."""

from datetime import datetime

from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Effort, Result
from scanner.plan.tenant import SQL
from scanner.store.page import Status, Stop, open_page

_MOST_ROWS = 2000  # that one page adds, unless there are more tenants than that


class BroadcastLane(Lane[Result]):
    kind, result, schedules, reported = "catalog", Result, ("rollover",), False
    due = SQL["any_broadcast"]

    async def work(self, sizes: Sizes, now: datetime | None) -> Result:
        async with open_page(self.db, self.binding, now, SQL["any_broadcast"]) as page:
            if not (sizes(None) and page.opening["due"]):
                raise Stop(Status.IDLE)
            ((taken,),) = await page.fetch(SQL["broadcast"], rows=_MOST_ROWS)
            if not taken:
                raise Stop(Status.IDLE)
        return Result(Status.OK, taken, taken, effort=Effort(narrowed=True))
