"""Seeded damage to derived columns."""

import math
import random
from contextlib import suppress

import asyncpg

from benchmarks.applications.truth import Truth

SHARE = 0.1
# A row that a constraint or a trigger guards cannot drift so.
_REFUSALS = (asyncpg.IntegrityConstraintViolationError, asyncpg.RaiseError)


async def damage(db: asyncpg.Connection, truth: Truth) -> None:
    """Gives a tenth of the rows another row's different value, which fits any type or reference."""
    dice, table, column = random.Random(truth.stored), truth.table, f'"{truth.column}"'
    rows = await db.fetch(f"select ctid, {column} from {table} its order by its::text")
    for key, value in dice.sample(rows, math.ceil(len(rows) * SHARE)):
        others = [other for _, other in rows if other != value]
        update = f"update {table} set {column} = $1 where ctid = $2"
        with suppress(*_REFUSALS):
            await db.execute(update, dice.choice(others), key)
