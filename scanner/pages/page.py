"""What all pages share: one transaction, the pause switch, the clock, and a result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import Cancelled, ConnectionLost, TooSlow, describe
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.pages.results import Kind, PageResult, Status
from scanner.profile.binding import Binding

SQL = queries("page")

# Errors that a page records against its source or scope, which then backs off.
RECORDED = (asyncpg.PostgresError, TooSlow, ProfileError)


class Stop(Exception):
    """Ends a page early, rolled back, without counting as a failure."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass
class Page:
    tx: Transaction
    binding: Binding
    now: datetime
    result: PageResult
    retried: set[str] = field(default_factory=set)  # the owners met so far who have a retry row


async def run_page(
    db: Database,
    binding: Binding,
    kind: Kind,
    now: datetime | None,
    work: Callable[[Page], Awaitable[None]],
) -> PageResult:
    """Run `work` as a page. Raises only if there is no connection, or the schema is wrong.

    `now` fixes the scanner's clock; without it the database's is used.
    """
    result = PageResult(binding.name, kind)
    tx = None
    try:
        async with db.transaction() as tx:
            gate = await tx.row(SQL["gate"], profile=binding.name, fixed_now=now)
            schema.require_version(gate["version"])
            if not gate["registered"]:
                raise schema.not_registered(binding.name)
            if gate["paused"]:
                raise Stop(Status.PAUSED)
            tx.values = {"profile": binding.name, "now": gate["now"]}
            await work(Page(tx, binding, gate["now"], result))
    except Stop as stop:
        result = PageResult(binding.name, kind, stop.status, result.source)
    except (*RECORDED, Cancelled, ConnectionLost) as error:
        result.fail(describe(error))
        result.unrecorded, result.narrowed = True, False
    if not result.ok:
        binding.forget()
    result.seconds = tx.elapsed if tx else 0.0
    return result
