"""The transaction that every piece of work runs in, and the connections kept for it."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from scanner.db.connection import Connection
from scanner.db.failures import ConnectionLost
from scanner.db.sql import Sql
from scanner.db.transaction import Limits, Transaction
from scanner.db.url import Target
from scanner.errors import ScannerError

_CONNECTIONS = 3


class Pool:
    """Connects when first needed, and again after any loss.

    The driver's own pool would forget each statement's types whenever it took a connection back.
    """

    def __init__(self, target: Target, limits: Limits, jobs: int = 1) -> None:
        self.target = target
        self.jobs = jobs  # how many windows may be checked at once
        self.limits = limits
        self.busy = 0.0  # seconds spent in transactions, with pages' reads of the replica
        self._idle: list[Connection] = []
        self._room = asyncio.Semaphore(_CONNECTIONS + jobs - 1)
        self._keeper: asyncio.Task[Any] | None = None
        self._kept = asyncio.Lock()
        # DDL has no time limit, so it takes turns here, where waiting needs no connection.
        self.ddl_turn = asyncio.Lock()

    @asynccontextmanager
    async def keeping_one(self) -> AsyncIterator[None]:
        """Keep a connection for the calling task's transactions. Other tasks share the rest."""
        async with self._room:
            self._keeper = asyncio.current_task()
            try:
                yield
            finally:
                self._keeper = None

    @asynccontextmanager
    async def transaction(
        self,
        *,
        read_only: bool = False,
        limits: Limits | None = None,
        schema: str | None = None,
        paced: bool = True,
        setup: Sql | None = None,
    ) -> AsyncIterator[Transaction]:
        """Commit when the block ends; roll back if it raises.

        The time of one that is not `paced` does not count as `busy`, so no page rests for it.
        `setup` is run in the round trip that begins it.
        """
        limits, loop = limits or self.limits, asyncio.get_running_loop()
        is_keeper = asyncio.current_task() is self._keeper and not self._kept.locked()
        async with self._kept if is_keeper else self._room:
            connection = await self._connection()
            transaction, hang_up = Transaction(connection, limits), connection.driver.terminate
            # Closing the socket is the one thing that ends a wait on a link gone silent.
            watchdog = loop.call_later(limits.total, hang_up) if limits.total else None
            ended = False
            try:
                await transaction.begin(read_only, schema, setup)
                yield transaction
                await transaction.script("commit")
                ended = True
            except ConnectionLost:
                self.close_idle()  # whatever ended this one has probably ended those
                if watchdog and loop.time() >= watchdog.when():
                    raise ConnectionLost(
                        f"timed out: a transaction took over {limits.total:g}s, so the scanner "
                        "hung up. If the database is only slow, raise --statement-timeout"
                    ) from None
                raise
            except asyncio.CancelledError:
                # Hanging up at once would drop the driver's cancel, and the statement run on.
                timer = loop.call_later(1, hang_up)
                await _roll_back(transaction)
                timer.cancel()
                raise
            except Exception:
                ended = await _roll_back(transaction)
                raise
            finally:
                if paced:
                    # Time beyond the limit is a frozen process, which owes no rest for it.
                    self.busy += min(transaction.elapsed, limits.total or math.inf)
                if watchdog:
                    watchdog.cancel()
                if ended:
                    self._idle.append(connection)
                else:
                    hang_up()

    async def _connection(self) -> Connection:
        while self._idle:
            if not (connection := self._idle.pop()).driver.is_closed():
                return connection
        return await Connection.open(self.target)

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().driver.terminate()


async def _roll_back(transaction: Transaction) -> bool:
    with suppress(ScannerError, asyncpg.PostgresError):
        await transaction.roll_back()
        return True
    return False
