"""The request page: deliver the next of the owners that an operator has named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.store import rechecks
from scanner.store.page import Status, Stop, open_page
from scanner.store.requests import Request


@dataclass(eq=False, kw_only=True)
class RequestLane(Lane[Result]):
    owners: Sequence[str]  # those that are left
    entry: str | None = None  # recompute only this one for them, and ask for no repair
    key: str = field(default_factory=lambda: f"manual:{uuid4()}")

    kind, result = "request", Result

    async def work(self, sizes: Sizes, now: datetime | None) -> Result:
        if not self.owners:
            raise Stop(Status.IDLE)
        size = min(sizes(None), MOST_OWNERS)
        requests = [Request(owner, "manual", self.key) for owner in self.owners[:size]]
        deliveries = []
        async with open_page(self.db, self.binding, now) as page:
            await page.lock_delivery()
            if self.entry:
                rechecks.ask(page, self.entry, self.owners[:size])
            else:
                deliveries = await deliver_or_retry(page, requests, spare_slow=False)
        self.owners = self.owners[size:]
        return Result(Status.OK, size, len(requests), deliveries)
