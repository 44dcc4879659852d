"""scanner.outbox, as the scanner's own relay uses it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page

_QUERIES = queries("outbox")


def statements_for(table: str) -> dict[str, Sql]:
    """Notices have a table of their own, and are claimed and recorded as jobs are."""
    return {name: each.format(due=_QUERIES["due"], outbox=table) for name, each in _QUERIES.items()}


SQL = statements_for("scanner.outbox")


class Job(NamedTuple):
    id: int
    message_id: str  # the same in every attempt
    owner: str
    payload: str  # JSON
    attempts: int
    in_doubt: bool  # an earlier attempt may have arrived


class Returned(NamedTuple):
    """A job that stays in the outbox."""

    id: int
    error: str | None  # None if it was not tried
    wait: float | None  # the seconds that the endpoint asked for
    in_doubt: bool


class Left(NamedTuple):
    jobs: int
    open: bool  # some are in a relay's hands, or have not had their attempt yet
    error: str | None
    stopped: str | None  # why nothing is sent until a resume


def any_due(due_by: datetime | None) -> Sql:
    return SQL["any_due"].bind(due_by=due_by)


async def claim(
    page: Page, lease: UUID, seconds: float, size: int | None, due_by: datetime | None
) -> list[Job]:
    """With no size, one job to probe with."""
    statement = SQL["claim"].format(chosen=SQL["oldest" if size else "probe"])
    rows = await page.fetch(statement, lease=lease, seconds=seconds, size=size, due_by=due_by)
    return sorted(Job(*row) for row in rows)


def record(
    tx: Transaction,
    lease: UUID,
    delivered: Sequence[int],
    returned: Sequence[Returned],
    sql: dict[str, Sql] = SQL,
) -> None:
    if delivered:
        tx.defer(sql["delivered"], ids=delivered)
    if returned:
        ids, errors, waits, doubts = zip(*returned, strict=True)
        tx.defer(sql["returned"], lease=lease, ids=ids, errors=errors, waits=waits, doubts=doubts)


async def hurry(tx: Transaction, profile: str) -> None:
    """End the failed jobs' backoff. A wait that the endpoint asked for stays."""
    await tx.fetch(SQL["hurry"], profile=profile)


async def left(tx: Transaction, profile: str, moment: datetime) -> Left:
    await tx.fetch(SQL["expire"], profile=profile)
    return Left(*await tx.row(SQL["left"], profile=profile, moment=moment))
