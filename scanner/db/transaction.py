"""One open transaction: statements, savepoints, and the clock that limits it."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import asyncpg
from asyncpg import Record

from scanner.db.connection import Connection
from scanner.db.failures import Cancelled, ConnectionLost, TooSlow, describe
from scanner.db.sql import Sql, literal, queries
from scanner.errors import ProfileError

SQL = queries("transaction")
AS_AT_COMMIT = "set constraints all immediate"  # only for a savepoint that is rolled back
T = TypeVar("T")


@dataclass(frozen=True)
class Limits:
    """Timeouts in seconds. Zero means none, which only `install` asks for."""

    statement: float = 5.0
    lock: float = 0.05

    @property
    def idle(self) -> float:
        """How long the server keeps the locks of a client that has stopped talking."""
        return max(self.statement, 2.0)

    @property
    def total(self) -> float | None:
        """When the client hangs up. No hook starts after twice the statement timeout."""
        return 4 * self.statement + 2 if self.statement else None


@dataclass
class Savepoint:
    keep: bool = True


class Transaction:
    def __init__(self, connection: Connection, limits: Limits) -> None:
        self.limits = limits
        self.schema: str | None = None  # the tenant that is first on the search path
        self._zone: str | None = None  # the time zone that it was given, if any
        self._own_zone: str | None = None  # the one that it had before that
        self._connection = connection
        self._began = time.monotonic()
        self._deferred: list[Sql] = []
        self._spare: str | None = None  # a savepoint in which nothing has been run yet

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def past_deadline(self) -> bool:
        """Whether it is too late to start more work."""
        return self.elapsed >= self.limits.statement

    async def begin(
        self, read_only: bool, schema: str | None = None, setup: Sql | None = None
    ) -> None:
        def milliseconds(seconds: float) -> str:
            return str(max(1, round(seconds * 1000)) if seconds else 0)

        limits = self.limits
        script = SQL["begin"].format(
            access="read only" if read_only else "",
            statement_timeout=milliseconds(limits.statement),
            lock_timeout=milliseconds(limits.lock),
            idle_timeout=milliseconds(limits.idle),
            link_timeout=milliseconds(2 * limits.idle),
        )
        if limits.total and self._connection.driver.get_server_version().major >= 17:
            # A second later than the client's own deadline, which therefore comes first.
            total = SQL["limit_total"].format(timeout=milliseconds(limits.total + 1))
            script = Sql.join(";", [script, total])
        more = filter(None, [entering(schema) if schema else None, setup])
        await self.script(Sql.join(";", [script, *more]))
        self.schema = schema

    async def enter(self, schema: str | None) -> None:
        """Put this tenant first on the search path, or with None no tenant."""
        if schema != self.schema:
            await self.script(entering(schema))
            self.schema = schema

    async def use_zone(self, zone: str | None) -> None:
        """Go on in this time zone, or with None in the one that the transaction had by itself."""
        if zone == self._zone:
            return
        await self.flush()
        try:
            replaced = await self.value(SQL["set_zone"], zone=zone or self._own_zone)
        except asyncpg.InvalidParameterValueError:
            raise ProfileError(
                f"time_zone: the database does not know {zone}: use another name of that zone"
            ) from None
        self._zone, self._own_zone = zone, self._own_zone or replaced

    @asynccontextmanager
    async def in_zone(self, zone: str | None) -> AsyncIterator[None]:
        """Run the block in this time zone, if one is given. After an error, a rollback ends it."""
        before = self._zone
        await self.use_zone(zone or before)
        yield
        await self.use_zone(before)

    async def script(self, statements: Sql | str) -> None:
        """Run statements that have no parameters, in one round trip."""
        await self.flush()
        await self._answer(lambda: self._connection.driver.execute(str(statements)))

    def defer(self, statement: Sql, /, **values: object) -> None:
        """Hold a write back until the next statement, and send all that are held as one.

        They share a snapshot, so no two may touch the same row.
        """
        self._deferred.append(statement.bind(**values))

    async def flush(self, select: Sql | None = None) -> Any:
        """Send what is deferred, and in the same statement a SELECT, whose value is given."""
        writes, self._deferred = self._deferred, []
        if not writes:
            return await self.value(select) if select else None
        parts = (Sql.concat(f"write_{n} as (\n", write, "\n)") for n, write in enumerate(writes))
        return await self.value(Sql.concat("with ", Sql.join(", ", parts), select or "select null"))

    async def fetch(self, statement: Sql, /, **values: object) -> list[Record]:
        await self.flush()
        text, arguments = statement.render(values)
        return await self._answer(lambda: self._connection.fetch(text, arguments))

    async def row(self, statement: Sql, /, **values: object) -> Record:
        """The result of a statement that always gives one row."""
        (row,) = await self.fetch(statement, **values)
        return row

    async def value(self, statement: Sql, /, **values: object) -> Any:
        rows = await self.fetch(statement, **values)
        return rows[0][0] if rows else None

    async def result_types(self, statement: Sql) -> dict[str, int]:
        """The OID of the type of each column that a statement would give. Nothing is run."""
        text, _ = statement.render(defaultdict(type(None)))
        prepared = await self._answer(lambda: self._connection.describe(text))
        return {column.name: column.type.oid for column in prepared.get_attributes()}

    async def details_of_parsing(self, statement: Sql) -> list[str]:
        """The DETAIL of each message that the server sends while it parses a statement."""
        with self.hearing_details() as details:
            await self.result_types(statement)
        return details

    @contextmanager
    def hearing_details(self) -> Iterator[list[str]]:
        """The list gains the DETAIL of each message that the server sends during the block."""
        details: list[str] = []

        def note(_connection: object, message: object) -> None:
            details.append(getattr(message, "detail", None) or "")

        self._connection.driver.add_log_listener(note)
        try:
            yield details
        finally:
            self._connection.driver.remove_log_listener(note)

    @asynccontextmanager
    async def savepoint(
        self, *, check_deferred: bool = False, followed: bool = False, setup: Sql | str = ""
    ) -> AsyncIterator[Savepoint]:
        """Undo the block's work, and release its locks, if it raises or clears `keep`.

        With `check_deferred`, it also raises whatever a deferred constraint would at COMMIT.
        With `followed`, the round trip that ends this savepoint also opens the next one.
        `setup` is run in the round trip that opens it.
        """
        await self.flush()
        point, name = Savepoint(), self._spare or _savepoint_name()
        before = self.schema, self._zone
        undo = f"rollback to savepoint {name}; release savepoint {name}"
        if opening := ("" if self._spare else f"savepoint {name};") + str(setup):
            await self.script(opening)
        self._spare, spare = None, _savepoint_name() if followed else None
        try:
            yield point
            ending = f"release savepoint {name}" if point.keep else undo
            ending += f"; savepoint {spare}" if spare else ""
            await self.script(f"{SQL['check_deferred']}; {ending}" if check_deferred else ending)
            self._spare = spare
            if not point.keep:
                self.schema, self._zone = before
        except (Cancelled, ConnectionLost):
            raise
        except Exception:
            await self.roll_back(undo)
            self.schema, self._zone = before
            raise

    async def roll_back(self, statement: str = "rollback") -> None:
        self._deferred.clear()
        await self.script(statement)

    async def _answer(self, send: Callable[[], Awaitable[T]]) -> T:
        sent, self._spare = time.monotonic(), None
        try:
            return await send()
        except asyncpg.QueryCanceledError as error:
            # A timeout and a cancel share a SQLSTATE, and their texts depend on the locale.
            if 0 < self.limits.statement <= time.monotonic() - sent:
                raise TooSlow(describe(error)) from None
            raise Cancelled(describe(error)) from None
        except asyncpg.PostgresError as error:
            # A hook can raise any SQLSTATE, but only the end of the connection is FATAL.
            severity = getattr(error, "severity_en", None)
            # The driver's own data error is for a value that it cannot encode, and sends nothing.
            if severity == "ERROR" or (severity is None and isinstance(error, asyncpg.DataError)):
                raise
            raise ConnectionLost(f"lost the connection: {describe(error)}") from None
        except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            raise ConnectionLost(f"lost the connection: {describe(error)}") from None


def entering(schema: str | None) -> Sql:
    return SQL["enter_schema"].format(schema=literal(schema)) if schema else SQL["leave_schema"]


def _savepoint_name() -> str:
    return f"scanner_{time.monotonic_ns()}"
