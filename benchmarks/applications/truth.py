"""An application's list of derived columns, and how a formula is held against its data."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from scanner.discover.links import SPELLINGS

_TYPE = """
    select format_type(atttypid, atttypmod) from pg_attribute
    where attrelid = $1::text::regclass and attname = $2
"""


@dataclass(frozen=True)
class Formula:
    table: str
    column: str
    sql: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column} = {' '.join(self.sql.split())}"

    @property
    def stored(self) -> str:
        return f'{self.table}."{self.column}"'

    async def differences(
        self, db: asyncpg.Connection, other: str, where: str = "true"
    ) -> tuple[int, int]:
        """In how many rows `other` gives another value, and of how many, in the column's type."""
        kind = await db.fetchval(_TYPE, self.table, self.column)
        # Floats depend on the order of summation.
        cast = "numeric(40, 6)" if kind in ("real", "double precision") else kind
        if kind in ("json", "extensions.hstore"):  # no equality, or none on the search path
            cast = "jsonb"
        (row,) = await db.fetch(
            f"select count(*) filter (where ({self.sql})::{cast} is distinct from "
            f"({other})::{cast}), count(*) from {self.table} where {where}"
        )
        return row[0], row[1]


@dataclass(frozen=True)
class Truth(Formula):
    damage: bool = True  # false for one that others join by, filter by or are summed from
    rounding: float = 0  # how far the application's own rounding may leave it from the formula
    stale: bool = False  # in some runs the application itself leaves a row in a hundred behind


@dataclass(frozen=True)
class Reference:
    """A real one that has no foreign key. A polymorphic column has one for each type."""

    table: str
    column: list[str]
    to: str
    to_column: list[str]
    where: str = "true"  # leaves out a sentinel, or the other types

    def __str__(self) -> str:
        return f"{self.table} ({', '.join(self.column)}) to {self.to}"

    async def counts(self, db: asyncpg.Connection) -> tuple[int, int]:
        """How many rows refer to something, and how many of those are orphans."""
        pairs = zip(self.column, self.to_column, strict=True)
        same = " and ".join(
            f"{_as_text('parent', theirs)} = {_as_text('c', ours)}" for ours, theirs in pairs
        )
        listed = ", ".join(f'"{name}"' for name in self.column)
        (row,) = await db.fetch(
            f"select count(*), count(*) filter (where not exists "
            f"(select from {self.to} parent where {same})) "
            f"from (select * from {self.table} where ({listed}) is not null and {self.where}) c"
        )
        return row[0], row[1]


def _as_text(alias: str, column: str) -> str:
    """A uuid may be kept without its hyphens."""
    text = f'{alias}."{column}"::text'
    return f"case when {text} ~ '{SPELLINGS['uuid']}' then replace({text}, '-', '') else {text} end"


def references(application: str) -> list[Reference] | None:
    """`truths/NAME.references.toml` lists them, for the applications that are scored on them."""
    path = Path(__file__).parent / "truths" / f"{application}.references.toml"
    if not path.exists():
        return None
    return [Reference(**entry) for entry in tomllib.loads(path.read_text())["references"]]


def truths(application: str) -> list[Truth]:
    path = Path(__file__).parent / "truths" / f"{application}.toml"
    return [
        Truth(table if "." in table else f"public.{table}", column, entry.pop("formula"), **entry)
        for table, columns in tomllib.loads(path.read_text()).items()
        for column, entry in columns.items()
    ]


async def verify(
    db: asyncpg.Connection, listed: list[Truth], referring: Sequence[Reference] = ()
) -> None:
    """Each formula must give what the application stored, and that must vary."""
    faults = []
    for truth in listed:
        stored = truth.stored
        if truth.rounding:
            near = f"abs({stored} - ({truth.sql})) <= {truth.rounding}"
            stored = f"case when {near} then ({truth.sql}) else {stored} end"
        wrong, rows = await truth.differences(db, stored)
        if wrong > truth.stale * rows / 100:
            faults.append(f"{truth}: differs in {wrong} of {rows} rows")
        values = f"select count(distinct to_jsonb({truth.stored})) from {truth.table}"
        if await db.fetchval(values) < 2:
            faults.append(f"{truth}: the column is constant")
    for reference in referring:
        rows, orphans = await reference.counts(db)
        if not rows or 2 * orphans > rows:
            faults.append(f"{reference}: {orphans} of its {rows} rows are orphans")
    if faults:
        raise RuntimeError("the list does not fit the data:\n" + "\n".join(faults))
