"""Running a user's formula or rule so that it cannot write, and leaves no setting behind."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import asyncpg

from scanner.db.failures import describe
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.declared import SQL


@asynccontextmanager
async def read_only(
    tx: Transaction, planner: Sequence[Sql], zone: str | None, what: str
) -> AsyncIterator[None]:
    """`what` begins the message if the block writes, as in "posts: a formula"."""
    settings = [SQL["read_only"], *planner]
    if zone:
        settings.append(SQL["in_zone"].format(zone=literal(zone)))
    try:
        async with tx.savepoint(setup=Sql.join(";", settings)) as savepoint:
            savepoint.keep = False
            yield
    except asyncpg.ReadOnlySQLTransactionError as error:
        raise ProfileError(
            f"{what} must only read, and this one writes: {describe(error)}. "
            "Take the write out of it, or out of the function that it calls"
        ) from None
