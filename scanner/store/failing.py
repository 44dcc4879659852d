"""The retries, rechecks and outbox jobs that have failed, as one list for an operator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from asyncpg import Record

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding
from scanner.store import doubts
from scanner.store.page import await_delivery_lock

SQL = queries("failing")
Counts = dict[str, int]  # by kind: retry, recheck or job


@dataclass(frozen=True)
class Choice:
    """Some of one profile's, the oldest first. None narrows nothing."""

    binding: Binding
    sources: Sequence[str] | None = None
    owners: Sequence[str] | None = None
    limit: int | None = None
    schemas: Sequence[str] | None = None  # for the jobs, which a profile keeps for all its tenants

    def at_most(self, limit: int | None) -> "Choice":
        return replace(self, limit=limit)


async def listed(tx: Transaction, choice: Choice) -> list[str]:
    """Each as JSON."""
    return [row[0] for row in await _fetch(tx, "list", choice)]


async def count(tx: Transaction, choice: Choice) -> Counts:
    return {row[0]: row[1] for row in await _fetch(tx, "count", choice)}


async def make_due(tx: Transaction, choice: Choice) -> tuple[Counts, datetime]:
    """It also gives the time by which these, and no others, are due."""
    await await_delivery_lock(tx, choice.binding.name)
    moment = await tx.value(SQL["before_all"], profile=choice.binding.name)
    return {row[0]: row[1] for row in await _fetch(tx, "make_due", choice, moment=moment)}, moment


async def drop(tx: Transaction, choice: Choice) -> Counts:
    await await_delivery_lock(tx, choice.binding.name)
    return {row[0]: row[1] for row in await _fetch(tx, "drop", choice)}


async def _fetch(tx: Transaction, name: str, choice: Choice, **values: object) -> list[Record]:
    return await tx.fetch(
        SQL[name].format(chosen=SQL["chosen"], doubts=doubts.casting(SQL["doubted"])),
        profile=choice.binding.name,
        loaded=choice.binding.source_names,
        schemas=choice.schemas,
        sources=choice.sources,
        owners=choice.owners,
        limit=choice.limit,
        **values,
    )
