"""scanner.marks and scanner.skipped: the owners that a sweep found, and the rows it passed over."""

from collections.abc import Sequence

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page
from scanner.store.requests import Delivery, Outcome

SQL = queries("marks")


def mark(page: Page, source: str, sweep: int, deliveries: Sequence[Delivery]) -> None:
    page.defer(
        SQL["mark"],
        source=source,
        sweep=sweep,
        owners=[delivery.request.owner for delivery in deliveries],
        settled=[delivery.settled for delivery in deliveries],
        enqueued=[delivery.outcome is Outcome.ENQUEUED for delivery in deliveries],
    )


def skip(page: Page, source: str, sweep: int, key: str, error: str) -> None:
    page.defer(SQL["skip"], source=source, sweep=sweep, key=key, error=error)


async def count_skipped(tx: Transaction, profile: str, sources: Sequence[str]) -> int:
    return int(await tx.value(SQL["count_skipped"], profile=profile, sources=sources))
