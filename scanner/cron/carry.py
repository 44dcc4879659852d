"""Copying work in progress from the old job's control tables, which are only read."""

import asyncpg

from scanner.cron.jobs import SQL
from scanner.db.failures import describe
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.binding import Binding
from scanner.plan.walking import greatest_key

_NO_RELATION = Sql.of("scanner_nothing as (select)")


async def carry_over(tx: Transaction, binding: Binding) -> dict[str, int | None]:
    """How many rows each of the profile's queries gave; None where its table does not exist."""
    if binding.is_root:
        return {}
    profile = binding.profile
    values = {
        "profile": profile.name,
        "sources": [source.name for source in profile.sources],
        "walks": [(await binding.lookups.key(tx, source)).identity for source in profile.sources],
        "watermark": await greatest_key(tx, await binding.lookups.owners(tx))
        if profile.owners
        else None,
    }
    counts: dict[str, int | None] = {}
    for name, hook in profile.takeover:
        if hook is None:
            continue
        statement = SQL[f"carry_{name}"].format(hook=hook.as_result(_NO_RELATION))
        try:
            async with tx.savepoint():
                counts[name] = await tx.value(statement, **values)
        except asyncpg.UndefinedTableError:
            counts[name] = None
        except asyncpg.PostgresError as error:
            raise ProfileError(f"{profile.path}: takeover.{name}: {describe(error)}") from None
    return counts
