"""The retry page: try again the requests that have been due longest."""

from dataclasses import dataclass
from datetime import datetime

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.delivery.deliver import MOST_OWNERS, deliver
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.store import retries
from scanner.store.page import Status, Stop, open_page


class RetryResult(Result):
    @property
    def warnings(self) -> list[str]:
        gone = [(d.request.owner, d.error) for d in self.deliveries if d.hopeless]
        return [f"gave up on {owner}, who no longer exists: {error}" for owner, error in gone]


@dataclass(eq=False)
class RetryLane(Lane[RetryResult]):
    due_by: datetime | None = None  # try only those that were due by then

    kind, result, fixed_cap, asks_first = "retry", RetryResult, 25, True

    async def question(self, tx: Transaction) -> Sql:
        return retries.any_due(self.due_by)

    async def work(self, sizes: Sizes, now: datetime | None) -> RetryResult:
        size = min(sizes(None), MOST_OWNERS)
        async with open_page(self.db, self.binding, now, retries.any_due(self.due_by)) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if not (requests := await retries.claim(page, size, self.due_by or page.now)):
                raise Stop(Status.IDLE)
            deliveries = await deliver(page, requests)
            retries.store(page, deliveries, attempted=True)
        return RetryResult(Status.OK, size, len(deliveries), deliveries)
