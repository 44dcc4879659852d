"""Records what the application has left right and wrong, and plants drift."""

import random
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import asyncpg

from benchmarks.applications.truth import Formula, Truth
from scanner.db.sql import queries

SQL = queries("witness", Path(__file__).parent)


class Cell(NamedTuple):
    table: str
    row: int
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column} of row {self.row}"


class Value(NamedTuple):
    stored: str | None
    right: str | None

    @property
    def is_wrong(self) -> bool:
        return self.stored != self.right


class Census(NamedTuple):
    """Every derived value, at a moment when no request was under way."""

    at: datetime
    values: dict[Cell, Value]
    planted: Cell | None  # just before it
    false_claims: dict[Cell, str | None]  # where a discovered formula errs, even on right data


class Witness:
    """The right values come from `listed`, and owe nothing to discovery or the scanner.

    They are worked out in order on copies of the tables, so that none is built on a drifted value.
    """

    def __init__(
        self, db: asyncpg.Connection, listed: Sequence[Truth], claims: Sequence[Formula]
    ) -> None:
        self._db, self._listed, self._claims = db, listed, claims
        self._dice = random.Random(1)
        self._one_of_each_table = {truth.table: truth for truth in listed}.values()
        self.censuses: list[Census] = []

    async def set_up(self) -> None:
        await self._db.execute(str(SQL["setup"]))
        for truth in self._one_of_each_table:
            await self._db.execute(_statement("make_copy", truth))

    async def take_census(self, damaging: Truth | None = None) -> Census:
        """Requests wait only until it has its snapshot."""
        db, values = self._db, {}
        await db.execute(str(SQL["stop_requests"]))
        planted = await self._plant(damaging) if damaging else None
        async with db.transaction(isolation="repeatable_read"):
            at = await db.fetchval(str(SQL["allow_requests"]))
            for truth in self._one_of_each_table:
                await db.execute(_statement("fill_copy", truth))
            for truth in self._listed:
                await db.execute(_statement("correct_copy", truth))
                for row, stored, right in await db.fetch(_statement("compare", truth)):
                    values[Cell(truth.table, row, truth.column)] = Value(stored, right)
            false_claims = {
                Cell(claim.table, row, claim.column): value
                for claim in self._claims
                for row, value in await db.fetch(_statement("dispute", claim))
            }
        if planted and not values[planted].is_wrong:
            planted = None  # it happens to be the right value by now
        self.censuses.append(Census(at, values, planted, false_claims))
        return self.censuses[-1]

    async def _plant(self, truth: Truth) -> Cell:
        column = {
            cell: value
            for cell, value in self.censuses[-1].values.items()
            if (cell.table, cell.column) == (truth.table, truth.column) and not value.is_wrong
        }
        victim = self._dice.choice(sorted(column))
        donor = self._dice.choice(sorted(c for c in column if column[c] != column[victim]))
        await self._db.execute(_statement("plant", truth), victim.row, donor.row)
        return victim


def _statement(name: str, formula: Formula) -> str:
    bare, sql = formula.table.removeprefix("public."), formula.sql.replace("public.", "")
    column = f'"{formula.column}"'
    return str(SQL[name].format(table=formula.table, bare=bare, column=column, formula=sql))
