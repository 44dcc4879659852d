"""Holding the claims of `discover --json` against the formulas that were planted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import asyncpg

from tests.discover.random_schemas import Planted

Claim = Mapping[str, Any]


@dataclass
class Score:
    found: list[Planted] = field(default_factory=list)
    missed: list[Planted] = field(default_factory=list)
    false: list[Claim] = field(default_factory=list)

    def __add__(self, other: "Score") -> "Score":
        return Score(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def found_share(self) -> float:
        return len(self.found) / (len(self.found) + len(self.missed))

    @property
    def false_share(self) -> float:
        return len(self.false) / max(len(self.found) + len(self.false), 1)

    def mistakes(self) -> list[str]:
        false = [f"false: {c['table']}.{c['column']}: {c['formula']}" for c in self.false]
        return [*(f"missed: {value}" for value in self.missed), *false]


def values(lines: Iterable[Claim]) -> list[Claim]:
    return [line for line in lines if line.get("kind") != "reference"]


def differ(one: str, other: str, kind: str) -> str:
    """Whether two expressions differ once stored. Floats may be summed in any order."""
    one, other = f"({one})::{kind}", f"({other})::{kind}"
    exactly = f"{one} is distinct from {other}"
    if kind in ("float8", "double precision"):
        return f"coalesce(abs({one} - {other}) > 1e-9 + 1e-12 * abs({other}), {exactly})"
    return exactly


async def score(
    db: "asyncpg.Connection[Any]", planted: Iterable[Planted], claims: Iterable[Claim]
) -> Score:
    """A claim is true if it equals the planted formula on every row. Any other claim is false."""

    async def place(table: str, column: str) -> tuple[int, str]:
        return await db.fetchval("select $1::text::regclass::oid", table), column

    left = {await place(value.table, value.column): value for value in planted}
    result = Score()
    for claim in values(claims):
        where = await place(claim["table"], claim["column"])
        if where in left and await _same(db, left[where], claim):
            result.found.append(left.pop(where))
        else:
            result.false.append(claim)
    result.missed += left.values()
    return result


async def _same(db: "asyncpg.Connection[Any]", value: Planted, claim: Claim) -> bool:
    wrong = (
        f"({claim.get('where', 'true')}) and {differ(claim['formula'], value.formula, value.type)}"
    )
    try:
        return not await db.fetchval(f"select count(*) from {value.table} where {wrong}")
    except (asyncpg.DataError, asyncpg.CardinalityViolationError, asyncpg.SyntaxOrAccessError):
        return False
