"""Who is in scanner.rollovers, and scanner.rollover_walks: how far the check of that has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.store.page import Page

SQL = queries("enrolment")


@dataclass(frozen=True)
class Position:
    walk: str  # the table and key that the cursor belongs to
    dropping: bool = False  # in the second half of a pass, which reads scanner.rollovers
    cursor_id: str | None = None
    pages: int = 0  # of this pass
    whole: bool = True  # whether this process began the pass
    rest: tuple[datetime, datetime] | None = None

    @property
    def at_start(self) -> bool:
        return not self.dropping and self.cursor_id is None


def any_work(any_due: Sql, position: Position | None) -> Sql:
    start, end = (position and position.rest) or (None, None)
    return SQL["any_work"].format(any_due=any_due).bind(rest_from=start, rest_until=end)


async def stored_position(page: Page, walk: str) -> Position:
    for dropping, cursor in await page.fetch(SQL["position"], walk=walk):
        return Position(walk, dropping, cursor, whole=not dropping and cursor is None)
    return Position(walk)


def save_position(page: Page, at: Position) -> None:
    page.defer(SQL["save_position"], walk=at.walk, dropping=at.dropping, cursor=at.cursor_id)


async def unenrolled(page: Page, owners: Sequence[str]) -> list[str]:
    return [row[0] for row in await page.fetch(SQL["unenrolled"], owners=owners)]


async def enrolled(page: Page, cursor: str | None, size: int) -> tuple[list[Record], bool]:
    """The next rows' `owner_id` and whether each is `failing`; and whether there are more."""
    after = "true" if cursor is None else Sql.of("owner_id > :cursor")
    rows = await page.fetch(SQL["enrolled"].format(after=after), cursor=cursor, size=size + 1)
    return rows[:size], len(rows) > size


def enrol(page: Page, owners: Sequence[str]) -> None:
    page.defer(SQL["enrol"], owners=owners)


async def drop(page: Page, owners: Sequence[str]) -> int:
    """Delete these owners' rows, unless someone has them locked. It needs the delivery lock."""
    return len(await page.fetch(SQL["drop"], owners=owners)) if owners else 0
