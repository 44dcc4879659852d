"""The connection pool, and the transaction that every piece of work runs in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Self

import asyncpg

from scanner.db.failures import ConnectionLost, describe
from scanner.db.transaction import Limits, Transaction
from scanner.db.url import Target
from scanner.errors import DatabaseUnreachable, ScannerError

if TYPE_CHECKING:
    from scanner.db.transaction import Connection

# One for pages, one for status, one for the pause switch.
_CONNECTIONS = 3


async def _leave_as_is(_: object) -> None:
    """A transaction leaves no state behind, so there is nothing for the pool to reset."""


class Database:
    """Connects when first needed, and again after any loss."""

    def __init__(self, target: Target, limits: Limits) -> None:
        self.target = target
        self.limits = limits
        self.busy = 0.0  # seconds spent in transactions

    async def __aenter__(self) -> Self:
        named = "application_name=" in (self.target.dsn or "")
        self._pool = await asyncpg.create_pool(
            self.target.dsn,
            min_size=0,
            max_size=_CONNECTIONS,
            timeout=self.target.connect_timeout,
            # Named statements would tie us to one server connection, which a pooler does not give.
            statement_cache_size=0,
            server_settings={} if named else {"application_name": "scanner"},
            reset=_leave_as_is,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(OSError):
            await asyncio.wait_for(self._pool.close(), 1)
        self._pool.terminate()

    @asynccontextmanager
    async def transaction(
        self, *, read_only: bool = False, limits: Limits | None = None
    ) -> AsyncIterator[Transaction]:
        """Commit when the block ends; roll back if it raises."""
        limits = limits or self.limits
        connection = await self._acquire()
        transaction = Transaction(connection, limits)

        def hang_up() -> None:
            with suppress(asyncpg.InterfaceError):  # the pool has already taken it back
                connection.terminate()

        # Closing the socket is the one thing that ends a wait on a link gone silent.
        loop = asyncio.get_running_loop()
        watchdog = loop.call_later(limits.total, hang_up) if limits.total else None
        try:
            await transaction.begin(read_only)
            yield transaction
            await transaction.script("commit")
        except ConnectionLost:
            hang_up()
            raise
        except asyncio.CancelledError:
            # Hanging up at once would drop the driver's cancel, and leave the statement running.
            timer = loop.call_later(1, hang_up)
            with suppress(ScannerError, asyncpg.PostgresError):
                await transaction.script("rollback")
            timer.cancel()
            hang_up()
            raise
        except Exception:
            try:
                await transaction.script("rollback")
            except (ScannerError, asyncpg.PostgresError):
                hang_up()
            raise
        finally:
            self.busy += transaction.elapsed
            if watchdog:
                watchdog.cancel()
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                await self._pool.release(connection, timeout=1)

    async def _acquire(self) -> "Connection":
        try:
            return await self._pool.acquire(timeout=self.target.connect_timeout + 1)
        except TimeoutError:
            raise DatabaseUnreachable("cannot reach the database: no answer in time") from None
        except (asyncpg.ClientConfigurationError, ValueError, OverflowError) as error:
            cause = describe(error) if isinstance(error, asyncpg.InterfaceError) else "a bad value"
            raise ScannerError(f"the database URL or a PG* variable is wrong: {cause}") from None
        except (
            OSError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.InternalClientError,
        ) as error:
            hint = "" if self.target.dsn else " (SCANNER_DATABASE_URL is not set)"
            raise DatabaseUnreachable(
                f"cannot reach the database{hint}: {describe(error)}"
            ) from None
