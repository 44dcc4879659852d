"""scanner.retries: the requests that have not been delivered yet."""

from collections.abc import Sequence
from datetime import datetime

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page
from scanner.store.requests import Delivery, Request, arrays

SQL = queries("retries")
DUE = SQL["any_due"]


async def claim(page: Page, size: int, due_by: datetime) -> list[Request]:
    return [Request(*row) for row in await page.fetch(SQL["claim"], due_by=due_by, size=size)]


async def count(tx: Transaction, profile: str) -> int:
    return int(await tx.value(SQL["count"], profile=profile))


def store(page: Page, deliveries: Sequence[Delivery], *, attempted: bool) -> None:
    """Clear the retries of the delivered, and file the rest. `attempted` counts an attempt."""
    # Two scopes can name one owner in different spellings, and a row can be written only once.
    done, left = {}, {}
    for delivery in (d for d in deliveries if d.has_retry or not d.delivered):
        row = delivery.request.owner, delivery.request.reason
        if not (delivery.delivered or (attempted and delivery.hopeless)):
            left[row] = delivery
        elif delivery.has_retry:
            done[row] = delivery.request
    if cleared := [request for row, request in done.items() if row not in left]:
        page.defer(SQL["clear"], **arrays(cleared))
    if left:
        page.defer(
            SQL["file"],
            **arrays([delivery.request for delivery in left.values()]),
            alone=[delivery.alone for delivery in left.values()],
            errors=[delivery.error for delivery in left.values()],
            attempted=attempted,
        )
