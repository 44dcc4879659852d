"""scanner.rechecks: the rows and owners that are to be looked at again, and when."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page

SQL = queries("rechecks")
BUSY = "busy: the application holds this row's lock"


class Recheck(NamedTuple):
    subject: str
    fingerprint: str | None = None
    attempts: int = 0
    error: str | None = None
    created_at: datetime | None = None
    due_at: datetime | None = None  # if None, it is worked out when the recheck is filed

    @property
    def alone(self) -> bool:
        """Whether it may fail again, and so is tried apart from the others."""
        return self.error not in (None, BUSY)

    def failed(self, error: str, attempted: bool = True) -> "Recheck":
        if not attempted and self.attempts:
            return self
        return self._replace(attempts=self.attempts + 1, error=error, due_at=None)


class Heading(NamedTuple):
    """What the rechecks of one page have in common."""

    source: str
    by_row: bool = False  # their subjects are keys, and not owners
    walk: str = ""
    after_key: str | None = None


class Waiting(NamedTuple):
    failing: int
    settling: int
    asked: int
    seconds: float  # until the last that has not failed is due


def any_due(sources: Sequence[str], due_by: datetime | None) -> Sql:
    return SQL["any_due"].format(oldest=SQL["oldest"]).bind(sources=sources, due_by=due_by)


def any_of(source: str) -> Sql:
    return SQL["any"].bind(source=source)


async def claim(
    page: Page, sources: Sequence[str], size: int, due_by: datetime | None
) -> tuple[Heading, int, list[Recheck]] | None:
    """Take the oldest out of the table. The number is that of their source's latest sweep."""
    statement = SQL["claim"].format(oldest=SQL["oldest"])
    if not (rows := await page.fetch(statement, sources=sources, size=size, due_by=due_by)):
        return None
    return Heading(*rows[0][:4]), rows[0]["sweep"], [Recheck(*row[5:]) for row in rows]


def file(page: Page, heading: Heading, rechecks: Sequence[Recheck], delay: float = 0) -> None:
    """One that has failed is due after a backoff, and any other after `delay` seconds."""
    if rechecks:
        subjects, fingerprints, attempts, errors, created, due = zip(*rechecks, strict=True)
        page.defer(
            SQL["file"],
            source=heading.source,
            by_row=heading.by_row,
            walk=heading.walk,
            after=heading.after_key,
            delay=delay,
            subjects=subjects,
            fingerprints=fingerprints,
            attempts=attempts,
            errors=errors,
            created=created,
            due=due,
        )


def clear(page: Page, source: str, rows: Sequence[str]) -> None:
    if rows:
        page.defer(SQL["clear"], source=source, subjects=rows)


async def hurry(tx: Transaction, profile: str, source: str, error: str = "") -> bool:
    """Make those that failed due now; with `error`, only those whose error begins so."""
    return bool(await tx.fetch(SQL["hurry"], profile=profile, source=source, error=error))


async def waiting(tx: Transaction, profile: str, sources: Sequence[str]) -> Waiting:
    return Waiting(*await tx.row(SQL["waiting"], profile=profile, sources=sources))
