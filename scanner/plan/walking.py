"""Reading a table by its key: where it ends, the next keys, and which keys it has."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import asyncpg

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table

SQL = queries("walk")


class Spelling(NamedTuple):
    stored: str | None  # as the table has the key, if it does
    parsed: str  # as the key's type writes it


class NextKeys(NamedTuple):
    keys: list[str]
    more: bool  # other keys follow them


async def greatest_key(tx: Transaction, key: Key) -> str | None:
    greatest: str | None = await tx.value(key.walking(SQL["greatest"]))
    return greatest


async def key_before_the_last(tx: Transaction, key: Key, rows: int) -> str | None:
    found: str | None = await tx.value(key.walking(SQL["from_the_end"]), size=rows)
    return found


async def spread_keys(tx: Transaction, key: Key, parts: int, percent: float) -> list[str]:
    """The first key of each of so many equal parts, as this share of the table's blocks shows."""
    return list(await tx.value(key.walking(SQL["spread"]), parts=parts, percent=percent))


async def estimate_rows(tx: Transaction, table: Table) -> int:
    return int(await tx.value(SQL["estimate"], table=table.name))


async def next_keys(
    tx: Transaction, key: Key, size: int, cursor: str | None, watermark: str | None = None
) -> NextKeys:
    """Up to `size` keys after the cursor."""
    statement = key.walking(SQL["keys"], cursor, watermark)
    rows = await tx.fetch(statement, size=size + 1)
    return NextKeys([row[0] for row in rows[:size]], more=len(rows) > size)


async def look_up(tx: Transaction, key: Key, owners: Sequence[str]) -> dict[str, Spelling]:
    """Raises a data error if any of the texts is no value of the key's type."""
    rows = await tx.fetch(look_up_statement(key), owners=owners)
    return {owner: Spelling(*row) for owner, row in zip(owners, rows, strict=True)}


@lru_cache
def look_up_statement(key: Key) -> Sql:
    (column,) = key.columns
    parsed = column.text(f"cast(scanner_owner as {column.type})")
    unrounded = column.type.partition("(")[0]  # 7.25 is not the owner 7 of a numeric(10, 0)
    return key.walking(SQL["look_up"]).format(owner_type=unrounded, parsed_text=parsed)


async def spelt_as(tx: Transaction, column: Column, texts: Sequence[str]) -> list[str]:
    """Those of the texts that are values of the column's type, as that type writes them."""
    statement = SQL["spelling"].format(text=column.text(f"cast(typed as {column.type})"))
    spelt = []
    for text in texts:
        with suppress(asyncpg.DataError):
            async with tx.savepoint():
                exact = text if column.category == "S" else text.strip("\ufeff \t\r\n")
                spelt.append(await tx.value(statement, text=exact))
    return list(dict.fromkeys(spelt))
