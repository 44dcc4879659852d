"""The retry page, and the retry rows that other pages leave for it."""

from collections.abc import Sequence
from datetime import datetime

from scanner.db.database import Database
from scanner.db.sql import queries
from scanner.pages.delivery import MOST_OWNERS, deliver, take_turn
from scanner.pages.hooks import arrays
from scanner.pages.page import Page, Stop, run_page
from scanner.pages.results import Delivery, Kind, Outcome, PageResult, Request, Status
from scanner.profile.binding import Binding

SQL = queries("retry")


async def retry_page(
    db: Database,
    binding: Binding,
    size: int,
    now: datetime | None = None,
    *,
    due_by: datetime | None = None,
) -> PageResult:
    """Try the retries that have been due longest; with `due_by`, only those due by then."""

    async def work(page: Page) -> None:
        page.result.size = min(size, MOST_OWNERS)
        due = due_by or page.now
        if not size or not await page.tx.value(SQL["any_due"], due_by=due):
            raise Stop(Status.IDLE)
        await take_turn(page)
        rows = await page.tx.fetch(SQL["claim"], due_by=due, size=page.result.size)
        if not rows:
            raise Stop(Status.IDLE)
        deliveries = await deliver(page, [Request(*row) for row in rows])
        await _store(page, deliveries, attempted=True)
        page.result.examined = len(deliveries)

    return await run_page(db, binding, Kind.RETRY, now, work)


async def deliver_or_retry(
    page: Page, requests: Sequence[Request], *, spare_slow: bool = True
) -> None:
    """Afterwards every request is covered, or has a receipt or a retry row."""
    if not requests:
        return
    await take_turn(page)
    deliveries = await deliver(page, requests[:MOST_OWNERS], spare_slow=spare_slow)
    deliveries += [
        Delivery(request, Outcome.FAILED, f"beyond the {MOST_OWNERS} owners that one page delivers")
        for request in requests[MOST_OWNERS:]
    ]
    await _store(page, deliveries, attempted=False)


async def _store(page: Page, deliveries: Sequence[Delivery], *, attempted: bool) -> None:
    done, left = [], []
    for delivery in deliveries:
        if attempted and delivery.hopeless:
            page.result.warnings.append(
                f"gave up on {delivery.request.owner}, who no longer exists: {delivery.error}"
            )
            done.append(delivery.request)
        elif not delivery.settled:
            left.append(delivery)
        elif delivery.request.owner in page.retried:
            done.append(delivery.request)
    if done:
        await page.tx.fetch(SQL["clear"], **arrays(done))
    # Two scopes can name one owner in different spellings, and a row can be written only once.
    left = list({(d.request.owner, d.request.reason): d for d in left}.values())
    if left:
        await page.tx.fetch(
            SQL["file"],
            **arrays([delivery.request for delivery in left]),
            alone=[delivery.alone for delivery in left],
            errors=[delivery.error for delivery in left],
            attempted=attempted,
        )
    page.result.deliveries += deliveries
