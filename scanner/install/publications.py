"""Keeping `install` from stopping a logical subscriber.

Logical replication carries rows and no DDL. A subscriber that is sent a row for a table or a column
that it lacks applies nothing more, so it has to get each migration before its publisher does.
"""

from collections.abc import Sequence

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.giving_way import giving_way
from scanner.db.sql import do_block, literal, queries
from scanner.db.transaction import Transaction
from scanner.errors import ScannerError
from scanner.wording import printable

SQL = queries("publications")

# The %s is for the publications' names, in Python and in SQL alike.
DANGER = (
    "`scanner install` would add tables or columns to the publication %s, and a subscriber "
    "that lacks them stops applying every change, the application's too"
)
STEPS = (
    "1. For each subscriber: scanner install --subscriber --database-url SUBSCRIBER_URL",
    "2. For this database: scanner install --allow-published",
    "3. On each subscriber: ALTER SUBSCRIPTION name REFRESH PUBLICATION;",
    "If only change-data-capture tools read it, have them leave out the schema scanner, "
    "and take step 2 alone.",
)


def guard_script() -> str:
    """One statement, which fails if there is a migration to apply to published tables."""
    body = SQL["guard"].format(
        names=SQL["names"],
        version=str(schema.VERSION),
        danger=literal(DANGER),
        steps=literal("\n".join(STEPS)),
    )
    return do_block(body)


async def refuse_if_published(db: Database) -> None:
    async def work(tx: Transaction) -> None:
        try:
            await tx.script(guard_script())
        except asyncpg.ObjectNotInPrerequisiteStateError as error:
            reason = f"nothing was installed: {printable(error.args[0])}."
            raise ScannerError("\n".join([reason, *STEPS])) from None

    await giving_way(db, work, "nothing was installed")


def subscriber_script(grants: Sequence[str] = (), guard: str = "") -> str:
    """One repeatable statement that gives a subscriber the control tables, and no rows."""
    body = SQL["subscriber"].format(
        schema=literal(schema.schema_script(grants, guard)), version=str(schema.VERSION)
    )
    return do_block(body)


async def prepare_subscriber(db: Database, grants: Sequence[str] = ()) -> None:
    await giving_way(db, lambda tx: tx.script(subscriber_script(grants)), "nothing was installed")
