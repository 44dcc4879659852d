"""What the data looks like: digests of preserved columns, and the rows of after-queries."""

import json
import struct
from datetime import date, time, timedelta
from decimal import Decimal

import asyncpg
from pydantic import TypeAdapter

from scanner.rollout.checks import After, Preserve
from scanner.rollout.connections import SQL, connect, rolled_back
from scanner.rollout.values import Target

_LOCK_SECONDS = 10
_STATEMENT_SECONDS = 600


async def digest(target: Target, preserve: Preserve) -> dict[str, object]:
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in preserve.columns)
    query = str(SQL["digest"].format(table=preserve.table, columns=columns))
    async with (
        connect(target, "digest") as connection,
        rolled_back(connection, _STATEMENT_SECONDS, _LOCK_SECONDS),
    ):
        await connection.execute(str(SQL["digest_settings"]))
        (row,) = await connection.fetch(query)
    return dict(row)


async def after_rows(target: Target, after: After) -> list[list[object]]:
    async with (
        connect(target, "after-query") as connection,
        rolled_back(connection, _STATEMENT_SECONDS, _LOCK_SECONDS),
    ):
        for statement in after.sql[:-1]:
            await connection.execute(statement)
        return [list(row) for row in await connection.fetch(after.sql[-1])]


def matches(actual: object, expected: object) -> bool:
    """Whether a value from PostgreSQL is the one that was written in TOML."""
    try:
        return _matches(actual, expected)
    except (ValueError, ArithmeticError):
        return False


def _matches(actual: object, expected: object) -> bool:
    if actual is None:
        return False
    if isinstance(actual, str) and isinstance(expected, list | dict):
        return bool(json.loads(actual) == expected)
    if isinstance(expected, list):
        return (
            isinstance(actual, list | asyncpg.Record)
            and len(actual) == len(expected)
            and all(map(matches, actual, expected))
        )
    if isinstance(actual, bool):
        return expected is actual or expected == str(actual).lower()
    if isinstance(expected, bool):
        return False
    if isinstance(actual, float):
        # A `real` arrives widened, so its 0.1 is not Python's 0.1.
        number = float(str(expected))
        return actual == number or (
            not number.is_integer() and (actual,) == struct.unpack("f", struct.pack("f", number))
        )
    if isinstance(actual, int | Decimal):
        return actual == Decimal(str(expected))
    if isinstance(actual, date | time | timedelta) and isinstance(expected, str):
        return bool(actual == TypeAdapter(type(actual)).validate_python(expected))
    return expected in (actual, str(actual))
