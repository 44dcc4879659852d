"""The retry page: try again the requests that have been due longest."""

from datetime import datetime

from scanner.delivery.deliver import MOST_OWNERS, deliver
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.store import marks, retries
from scanner.store.page import Status, Stop, open_page


class RetryResult(Result):
    @property
    def warnings(self) -> list[str]:
        gone = [(d.request.owner, d.error) for d in self.deliveries if d.hopeless]
        return [f"gave up on {owner}, who no longer exists: {error}" for owner, error in gone]


class RetryLane(Lane[RetryResult]):
    kind, result, due = "retry", RetryResult, retries.DUE
    fixed_cap, asks_first = 25, True

    async def work(self, sizes: Sizes, now: datetime | None) -> RetryResult:
        size = min(sizes(None), MOST_OWNERS)
        async with open_page(self.db, self.binding, now, self.asking().into(retries.DUE)) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if not (requests := await retries.claim(page, size, self.due_by or page.now)):
                raise Stop(Status.IDLE)
            deliveries = await deliver(page, requests)
            retries.store(page, deliveries, attempted=True)
            given_up = [delivery.request for delivery in deliveries if delivery.hopeless]
            for name in {request.source for request in given_up if request.source}:
                marks.judge(page, name, (), {r.owner for r in given_up if r.source == name})
        return RetryResult(Status.OK, size, len(deliveries), deliveries)
