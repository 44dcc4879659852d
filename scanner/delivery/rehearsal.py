"""Trying a profile's repair in a savepoint that is always rolled back, and counting its writes."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from scanner.db.failures import RECOVERABLE
from scanner.db.isolation import Isolation
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.delivery.deliver import hand_over, hooks_of
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.store.requests import Delivery, Request

SQL = queries("rehearsal")
Written = Counter[tuple[str, str]]  # rows, by their table and what was done to them


@asynccontextmanager
async def rehearsing(
    tx: Transaction, binding: Binding, requests: Sequence[Request]
) -> AsyncIterator[tuple[list[Delivery], Written]]:
    """The block sees the database as the repair has left it."""
    if not await tx.value(SQL["counting"]):
        raise ScannerError(
            "the server has track_counts off, so a repair's writes cannot be counted"
        )
    hooks, deliveries = await hooks_of(tx, binding), []
    assert hooks is not None
    async with tx.savepoint() as savepoint:
        savepoint.keep = False
        before = await _written(tx)
        if requests:
            deliveries = await hand_over(hooks, Isolation(tx), list(requests))
        else:
            try:
                async with tx.savepoint():
                    await hooks.lock([])
                    await hooks.enqueue([])
            except RECOVERABLE:
                pass  # what it wrote until then has been counted
        yield deliveries, await _written(tx) - before


async def sequences_used(tx: Transaction) -> frozenset[str]:
    """Those that the transaction has drawn from, which no rollback puts back."""
    return frozenset(await tx.value(SQL["sequences"]))


async def _written(tx: Transaction) -> Written:
    return Counter(
        {
            (table, verb): count
            for table, *counts in await tx.fetch(SQL["written"])
            for verb, count in zip(("inserted", "updated", "deleted"), counts, strict=True)
        }
    )
