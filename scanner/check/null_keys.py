"""Counting the rows that a sweep cannot compare, because their key has a NULL in it.

Each is counted by one window. What places it is its prefix: the key's columns before its first
NULL. It belongs to the first window that reaches that prefix. So with the key (kind, id), the row
('post', NULL) is counted where the posts begin, and (NULL, 7) by the sweep's first window.
"""

import asyncpg

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan import declared, ranges
from scanner.plan.keys import Key
from scanner.plan.ranges import Fields
from scanner.plan.walking import SQL
from scanner.profile.sources import Source
from scanner.wording import MOST_NULL_KEYS

_READING = Sql.join(";", [declared.SQL["read_only"], declared.SQL["by_index"]])


async def count_null_keys(
    tx: Transaction, source: Source, key: Key, after: str | None = None, until: str | None = None
) -> int:
    """Those of one window that the source's `where` does not leave out. None leaves an end open."""
    if not key.skips_nulls:
        return 0
    if not (stretches := _stretches(key, key.fields(after), key.fields(until))):
        return 0
    where = source.where.condition() if source.where else "true"
    async with tx.in_zone(source.time_zone):
        try:
            return await _count(tx, key, stretches, where)
        except (asyncpg.DataError, asyncpg.RaiseError):
            # `where` fails on one of them, which must not keep the other rows from being checked.
            return await _count(tx, key, stretches, "true")


def _stretches(key: Key, low: Fields, high: Fields) -> list[Sql]:
    """Conditions that share no row, and that each read one part of the window in the index."""
    stretches = []
    for n, column in enumerate(key.columns):
        if column.not_null:
            continue
        if low and (n == 0 or low[:n] == high[:n]):
            continue  # an earlier window has reached every prefix that this one has
        prefix = key.terms[:n]
        conditions: list[Sql | str] = [f"{before.quoted} is not null" for before in key.columns[:n]]
        conditions += [f"{column.quoted} is null", ranges.between(prefix, low[:n], high[:n])]
        for stretch in ranges.stretches_until(prefix, high[:n]):
            stretches.append(ranges.every([stretch, *conditions]))
    return stretches


async def _count(tx: Transaction, key: Key, stretches: list[Sql], where: Sql | str) -> int:
    selects = [
        SQL["null_stretch"].format(table=key.table.name, rows=ranges.every([rows, where]))
        for rows in stretches
    ]
    statement = SQL["null_keys"].format(stretches=Sql.join(" union all ", selects))
    async with tx.savepoint(setup=_READING) as savepoint:
        savepoint.keep = False
        return int(await tx.value(statement, most=MOST_NULL_KEYS))
