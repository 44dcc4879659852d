"""One transaction of DDL that never keeps the application waiting for long."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ScannerError
from scanner.log import log

T = TypeVar("T")
BUSY = (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError)
# While DDL waits for a lock the application queues behind it, so it waits briefly and often.
WAIT_BRIEFLY = "set local lock_timeout = '200ms'"
_ATTEMPTS = 30
_UNLIMITED = Limits(statement=0, lock=0)
# Only other scanners queue behind the wait for pages in flight, so that one can be longer.
_WAIT_FOR_PAGES = "set local lock_timeout = '2s'"


async def giving_way(db: Database, work: Callable[[Transaction], Awaitable[T]], failure: str) -> T:
    """Run `work` under the install lock, and again from its start whenever a table is busy.

    It must run WAIT_BRIEFLY before it locks anything that the application uses. `failure` opens
    the message of an error, and says how things then stand.
    """
    for attempt in range(_ATTEMPTS):
        try:
            async with db.ddl_turn, db.transaction(limits=_UNLIMITED, paced=False) as tx:
                await tx.script(schema.SQL["lock"])
                await tx.script(_WAIT_FOR_PAGES)
                return await work(tx)
        except BUSY as error:
            named = str(error.args[0]) if str(error.args[0]).endswith(" is busy") else None
            if not attempt:
                log.warning("giving way to the application, and trying again", reason=named)
            await asyncio.sleep(0.3)
        except asyncpg.PostgresError as error:
            raise ScannerError(f"{failure}: {describe(error)}") from None
    which = f" ({named})" if named else ""
    raise ScannerError(
        f"{failure}: a table that it needs stayed locked{which}, so it gave way; try again"
    )
