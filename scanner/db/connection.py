"""One connection, which leaves no state on the server and so works behind any pooler."""

import ssl

import asyncpg
from asyncpg import Record
from asyncpg.prepared_stmt import PreparedStatement

from scanner.db.driver_patches import patch_driver
from scanner.db.failures import describe
from scanner.db.url import Target
from scanner.errors import DatabaseUnreachable, ScannerError

_MOST_REMEMBERED = 500


class Connection:
    def __init__(self, driver: "asyncpg.Connection[Record]") -> None:
        self.driver = driver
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
            raise DatabaseUnreachable(f"cannot reach {target.name}: no answer in time") from None
        except ssl.SSLError as error:  # a certificate's failure is a ValueError too
            raise DatabaseUnreachable(f"cannot reach {target.name}: {describe(error)}") from None
        except (asyncpg.ClientConfigurationError, ValueError, OverflowError) as error:
            cause = describe(error) if isinstance(error, asyncpg.InterfaceError) else "a bad value"
            raise ScannerError(f"{target.name} URL or a PG* variable is wrong: {cause}") from None
        except (
            OSError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.InternalClientError,
        ) as error:
            hint = " (SCANNER_DATABASE_URL is not set)" if target.from_variables else ""
            raise DatabaseUnreachable(
                f"cannot reach {target.name}{hint}: {describe(error)}"
            ) from None
        patch_driver(driver)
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
