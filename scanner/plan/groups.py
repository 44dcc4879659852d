"""What checking and writing a declared entry's groups have in common."""

from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.comparison import Comparison
from scanner.plan.keys import Key

SQL = queries("groups")
LONGEST_GROUP = 20_000  # rows


class Parent(NamedTuple):
    """The table that a foreign key on a group's columns refers to."""

    name: str
    columns: list[str]
    lockable: bool  # by this role


def fingerprint_of(comparison: Comparison) -> Sql:
    """An aggregate of a group's rows."""
    return SQL["fingerprint"].format(of_row=comparison.fingerprint)


async def parent_of(tx: Transaction, group: Key) -> Parent | None:
    names = [column.name for column in group.columns]
    rows = await tx.fetch(SQL["parent"], oid=group.table.oid, columns=names)
    return Parent(*rows[0]) if rows else None
