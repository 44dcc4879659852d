"""One connection, which leaves no state on the server and so works behind any pooler."""

import asyncio
import ssl

import asyncpg
from asyncpg import Record
from asyncpg.prepared_stmt import PreparedStatement

from scanner.db.failures import describe
from scanner.db.url import Target
from scanner.errors import DatabaseUnreachable, ScannerError

_MOST_REMEMBERED = 500
_FLUSH, _SYNC, _READY = b"H\0\0\0\4", b"S\0\0\0\4", b"Z\0\0\0\5"


class _WholeRequests(asyncio.Protocol):
    """Ends every request with Sync, so that a client that stalls is always idle in transaction.

    No timeout before PostgreSQL 17 ends a backend that waits between Parse and Sync. The driver
    leaves it there twice: it describes with Flush, and it writes Parse apart from Bind. It has
    no setting for either, so this stands between it and its transport.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        driver = transport.get_protocol()
        assert isinstance(driver, asyncio.Protocol)
        self._driver, self._send = driver, transport.write
        self._parse = b""
        self._description: bytes | None = None  # the reply so far, while one is awaited
        transport.set_protocol(self)
        transport.write = self._write  # type: ignore[method-assign]

    def _write(self, data: "bytes | bytearray | memoryview[int]") -> None:
        request = bytes(data)
        if request.startswith(b"P"):
            if len(request) == 1 + int.from_bytes(request[1:5]):
                self._parse = request
                return
            if request.endswith(_FLUSH):
                request, self._description = request.removesuffix(_FLUSH) + _SYNC, b""
        request, self._parse = self._parse + request, b""
        self._send(request)

    def data_received(self, data: bytes) -> None:
        if self._description is not None:
            # The driver sent no Sync, so it must not see the ReadyForQuery that answers ours.
            self._description = data = self._description + data
            at = 0
            while at + 6 <= len(data) and not data.startswith(_READY, at):
                at += 1 + int.from_bytes(data[at + 1 : at + 5])
            if at + 6 > len(data):
                return
            self._description, data = None, data[:at] + data[at + 6 :]
        self._driver.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._description:
            self._driver.data_received(self._description)
        self._driver.connection_lost(exc)

    def pause_writing(self) -> None:
        self._driver.pause_writing()

    def resume_writing(self) -> None:
        self._driver.resume_writing()


class Connection:
    def __init__(self, driver: "asyncpg.Connection[Record]") -> None:
        self.driver = driver
        _WholeRequests(driver._transport)  # type: ignore[attr-defined]
        self._described: dict[str, PreparedStatement[Record]] = {}

    @classmethod
    async def open(cls, target: Target) -> "Connection":
        named = "application_name=" in (target.dsn or "")
        try:
            driver = await asyncpg.connect(
                target.dsn,
                timeout=target.connect_timeout,
                statement_cache_size=0,
                server_settings={} if named else {"application_name": "scanner"},
            )
        except TimeoutError:
            raise DatabaseUnreachable("cannot reach the database: no answer in time") from None
        except ssl.SSLError as error:  # a certificate's failure is a ValueError too
            raise DatabaseUnreachable(f"cannot reach the database: {describe(error)}") from None
        except (asyncpg.ClientConfigurationError, ValueError, OverflowError) as error:
            cause = describe(error) if isinstance(error, asyncpg.InterfaceError) else "a bad value"
            raise ScannerError(f"the database URL or a PG* variable is wrong: {cause}") from None
        except (
            OSError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.InternalClientError,
        ) as error:
            hint = "" if target.dsn else " (SCANNER_DATABASE_URL is not set)"
            raise DatabaseUnreachable(
                f"cannot reach the database{hint}: {describe(error)}"
            ) from None
        # To look up a type the driver would turn JIT off for the session, behind a pooler too.
        driver._server_caps = driver._server_caps._replace(jit=False)  # type: ignore[attr-defined]
        return cls(driver)

    async def describe(self, text: str) -> "PreparedStatement[Record]":
        return await self.driver.prepare(text, name="")

    async def fetch(self, text: str, arguments: list[object]) -> list[Record]:
        """Statements are unnamed, so each is parsed and planned afresh for its own values.

        Only the client remembers their types, which makes it one round trip instead of two.
        """
        statement = self._described.pop(text, None) or await self.describe(text)
        rows = await statement.fetch(*arguments)
        # One that raised is forgotten, in case a migration has changed its types.
        if len(self._described) >= _MOST_REMEMBERED:
            del self._described[next(iter(self._described))]
        self._described[text] = statement
        return rows
