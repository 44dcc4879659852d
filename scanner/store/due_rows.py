"""The due table and scanner.rollovers: when each owner next rolls over, and for which day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from asyncpg import Record

from scanner.days import DAY, day_at, first_real_day, start_of
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.due_table import DueTable
from scanner.profile.rollover import Rollover
from scanner.store.page import Page
from scanner.store.requests import once_if_shared

SQL = queries("due_rows")

LONGEST_CATCH_UP = timedelta(days=366)
# Two zones are at most two dates apart. A day further ahead was stored under a wrong clock.
_FURTHEST_AHEAD = timedelta(days=3)


@dataclass(slots=True)
class DueRow:
    owner: str
    attempts: int
    owed_since: datetime | None  # counts only while there is no `next_day`
    next_day: date | None = None
    midnight: datetime | None = None
    error: str | None = None

    def day_owed(self, zone: ZoneInfo, today: date, each: bool) -> date:
        """The day to ask for next. After a move westwards it may not have begun yet."""
        first = today
        if self.next_day and self.next_day <= today + _FURTHEST_AHEAD:
            first = self.next_day
        elif self.owed_since and each:
            first = min(day_at(self.owed_since, zone), today)
        return first_real_day(max(first, today - LONGEST_CATCH_UP if each else today), zone)

    def wait_for(self, day: date, zone: ZoneInfo) -> None:
        self.next_day, self.midnight = day, start_of(day, zone)
        self.attempts, self.owed_since = 0, None

    def finish(self, day: date, zone: ZoneInfo) -> None:
        self.wait_for(day + DAY, zone)

    def fail(self, error: str | None) -> None:
        """The due time will be backed off, and the day stays owed."""
        self.attempts, self.error = min(max(self.attempts, 0), 32766) + 1, error or "failed"

    @property
    def answered(self) -> bool:
        return self.midnight is not None or self.error is not None


def any_due(table: DueTable) -> Sql:
    return table.fill(SQL["any_due"])


async def claim(page: Page, rollover: Rollover, table: DueTable, size: int) -> dict[str, DueRow]:
    earliest = page.now - LONGEST_CATCH_UP
    claimed = await page.fetch(table.fill(SQL["claim"]), size=size, earliest=earliest)
    rows = {owner: DueRow(owner, attempts, due) for owner, attempts, due in claimed}
    if rows and rollover.remembers_days:
        for owner, next_day, owed_since in await page.fetch(SQL["recall"], owners=list(rows)):
            row = rows[owner]
            row.next_day, row.owed_since = next_day, owed_since or row.owed_since
    return rows


def save(page: Page, rollover: Rollover, table: DueTable, rows: Sequence[DueRow]) -> None:
    midnights, errors = [row.midnight for row in rows], [row.error for row in rows]
    values = {"owners": [row.owner for row in rows], "errors": errors if any(errors) else []}
    if rollover.table:
        page.defer(table.fill(SQL["save"]), **values, midnights=once_if_shared(midnights))
    if rollover.remembers_days:
        page.defer(
            SQL["remember"],
            **values,
            midnights=midnights,
            own=not rollover.table,
            attempts=[row.attempts for row in rows],
            next_days=[row.next_day for row in rows],
            owed_since=[None if row.next_day else row.owed_since for row in rows],
        )


async def backlog(tx: Transaction, profile: str, table: DueTable) -> Record:
    return await tx.row(table.fill(SQL["backlog"]), profile=profile)
