"""The transaction that a page runs in, with its profile and its clock."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import cast

from asyncpg import Record

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding

SQL = queries("page")
NO_OPENING = Sql.of("select")
_LOCK_DELIVERY = SQL["lock_delivery"].format(key=SQL["delivery_lock"])


class Status(StrEnum):
    OK = "ok"
    IDLE = "idle"  # nothing to do
    YIELDED = "yielded"  # another scanner has what the page needs
    PAUSED = "paused"
    HELD = "held"  # it waits for the replica
    FAILED = "failed"


@dataclass
class Stop(Exception):
    """Ends a page early, rolled back, without counting as a failure."""

    status: Status


@dataclass(frozen=True)
class Page:
    """Its statements may use `:profile` and `:now`."""

    tx: Transaction
    binding: Binding
    now: datetime
    opening: Record  # the row that the lane's first statement gave; all NULL if it gave none
    fixed_clock: bool = False

    async def fetch(self, statement: Sql, /, **values: object) -> list[Record]:
        return await self.tx.fetch(statement, profile=self.binding.name, now=self.now, **values)

    def defer(self, statement: Sql, /, **values: object) -> None:
        self.tx.defer(statement, profile=self.binding.name, now=self.now, **values)

    def clock(self) -> datetime:
        """The time at this moment, where `now` is when the page began."""
        return self.now + timedelta(seconds=0 if self.fixed_clock else self.tx.elapsed)

    def seconds_since(self, moment: datetime) -> float:
        return max((self.now - moment).total_seconds() + self.tx.elapsed, 0)

    async def lock_delivery(self) -> None:
        """Become the profile's one deliverer until the transaction ends, or yield the page.

        Otherwise two scanners could each settle an owner, and one delete the other's retry.
        """
        if not await self.tx.value(_LOCK_DELIVERY, profile=self.binding.name):
            raise Stop(Status.YIELDED)


@asynccontextmanager
async def open_page(
    db: Database,
    binding: Binding,
    now: datetime | None,
    opening: Sql = NO_OPENING,
    *,
    pausable: bool = True,
) -> AsyncIterator[Page]:
    """One round trip reads the schema's version and the pause switch, and runs `opening`.

    `now` fixes the scanner's clock; without it the database's is used.
    """
    gate = SQL["gate"].format(opening=opening.inline(now="scanner_gate.now"))
    async with db.transaction(schema=binding.schema) as tx:
        values = {"fixed_now": now, "version": schema.VERSION, "pinned": binding.pinned}
        row = await tx.row(gate, profile=binding.name, **values)
        schema.require_version(row["version"])
        if not row["registered"]:
            raise schema.not_registered(binding.name)
        if row["paused"] and pausable:
            raise Stop(Status.PAUSED)
        binding.refuse_other_table(row["other_table"])
        yield Page(tx, binding, row["now"], row, fixed_clock=now is not None)
        await binding.lookups.confirm(tx)


async def answers(
    tx: Transaction, profile: str, questions: Sequence[Sql | bool], now: datetime | None = None
) -> list[bool]:
    """Ask several questions in one statement. For a paused profile each answer is no."""
    listed = (Sql.concat("(", q if isinstance(q, Sql) else str(q), ")") for q in questions)
    statement = SQL["questions"].format(questions=Sql.join(", ", listed))
    if now is None:
        statement = statement.inline(now="now()")
    return await tx.value(statement, profile=profile, now=now) or [False] * len(questions)


async def await_delivery_lock(tx: Transaction, profile: str) -> None:
    await tx.fetch(SQL["await_delivery"].format(key=SQL["delivery_lock"]), profile=profile)


async def database_time(tx: Transaction) -> datetime:
    return cast(datetime, await tx.value(SQL["now"]))
