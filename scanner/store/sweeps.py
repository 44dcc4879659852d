"""What `sweep` has to know about all of a profile's tenants, each in one statement."""

from collections.abc import Sequence

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store import inbox

SQL = queries("sweeps")
HAS_RECHECKS = SQL["has_rechecks"].format(
    changed=inbox.ANY.inline(due_by="null"), needs_upkeep=inbox.NEEDS_UPKEEP
)
HAS_RETRIES = SQL["has_retries"]
_STANDING = queries("cursors")["standing"]


def has_records(journal_keep: float) -> Sql:
    return SQL["has_records"].bind(keep=journal_keep or None)


async def standings(tx: Transaction, names: Sequence[str], source: str) -> dict[str, Record]:
    return {row["name"]: row for row in await _each(tx, names, _STANDING.bind(source=source))}


async def those(tx: Transaction, names: Sequence[str], question: Sql) -> set[str]:
    return {name for name, yes in await _each(tx, names, question) if yes}


async def _each(tx: Transaction, names: Sequence[str], statement: Sql) -> list[Record]:
    about_each = statement.inline(profile="name", now="now()")
    return await tx.fetch(SQL["each"].format(statement=about_each), names=names)
