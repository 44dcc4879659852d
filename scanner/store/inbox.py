"""scanner.inbox and scanner.watches: the owners that the application's writes have touched."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.db.sql import queries
from scanner.plan.watches import CAPACITY
from scanner.store.page import Page

SQL = {
    name: statement.format(watches=queries("inbox")["watches"], capacity=str(CAPACITY))
    for name, statement in queries("inbox").items()
}
# Both take `watched` and `due_by`. The second asks whether `lower_levels` has anything to do.
ANY, ANY_HIGH = SQL["any"], SQL["any_high"]


class Change(NamedTuple):
    """One statement of the application. The last three are there only with `causes`."""

    source: str
    at: datetime
    owners: list[str] | None  # None if it asked for a sweep
    statement: str | None
    role: str | None
    application: str | None


async def lower_levels(page: Page, watched: Sequence[str]) -> None:
    await page.fetch(SQL["lower_levels"], watched=watched)


async def take(
    page: Page, watched: Sequence[str], size: int, due_by: datetime | None
) -> list[Change]:
    rows = await page.fetch(SQL["take"], watched=watched, size=size, due_by=due_by)
    return [Change(*row) for row in rows]


async def still_waiting(page: Page, source: str, owners: Sequence[str]) -> list[Change]:
    """They stay in the inbox. Each comes with only those of its owners that were asked about."""
    rows = await page.fetch(SQL["still_waiting"], source=source, owners=owners)
    return [Change(*row) for row in rows]
