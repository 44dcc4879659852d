"""scanner.inbox and scanner.watches: the owners that the application's writes have touched."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from asyncpg import Record

from scanner.db.sql import queries
from scanner.install.watches import CAPACITY
from scanner.store.page import Page
from scanner.store.rechecks import TOUCHED_ARE_DUE

_ALL = queries("inbox")
_PARTS = {name: _ALL[name] for name in ("feeds", "lower_level", "readers", "statement")}
SQL = {name: each.format(**_PARTS).format(capacity=str(CAPACITY)) for name, each in _ALL.items()}
_TESTS = {
    "changed": SQL["changed"].format(touched_are_due=TOUCHED_ARE_DUE),
    "needs_upkeep": SQL["needs_upkeep"],
}
DUE, OPENING = (SQL[name].format(**_TESTS) for name in ("any_due", "opening"))
_MOST_READ = 10_000  # by weight, of the changes that a page looks through without taking them


class Change(NamedTuple):
    """One statement, as one source sees it. Only with `causes` does it have a `statement`."""

    source: str
    at: datetime
    owners: list[str]
    statement: str | None
    role: str | None
    application: str | None
    unlisted: bool  # a TRUNCATE, or a statement too large to list its owners
    table: str
    # With `watch = true`, each column's values, which have yet to be followed to `owners`.
    noted: dict[str, list[str]]


class Taken(NamedTuple):
    changes: list[Change]
    touched: int  # how many owners the inbox's rows named, with repeats


class Waiting(NamedTuple):
    changes: list[Change]
    more: bool  # the inbox was too long to read to its end


async def keep_up(page: Page) -> None:
    await page.fetch(SQL["keep_up"])


async def take(page: Page, size: int, due_by: datetime | None) -> Taken:
    watched = [source.name for source in page.binding.watched]
    rows = await page.fetch(SQL["take"], watched=watched, size=size, due_by=due_by)
    changes = [_change(row) for row in rows if row["source"]]
    return Taken(changes, rows[0]["touched"] if rows else 0)


async def owe_sweep(page: Page, source: str) -> None:
    await page.fetch(SQL["owe_sweep"], source=source)


async def still_waiting(page: Page, source: str, owners: Sequence[str]) -> Waiting:
    """The changes that name these owners, or may lead to them, and the unlisted. They stay."""
    rows = await page.fetch(SQL["still_waiting"], source=source, owners=owners, most=_MOST_READ)
    return Waiting([_change(row) for row in rows if row["at"]], rows[0]["more"])


def _change(row: Record) -> Change:
    source, prefixes, at, values, statement, role, application, unlisted, table, routed = row[:10]
    by_column = [
        [value.removeprefix(prefix) for value in values if value.startswith(prefix)]
        for prefix in prefixes
    ]
    owners = [] if routed else [owner for its in by_column for owner in its]
    noted = dict(zip(routed, by_column, strict=True)) if routed else {}
    return Change(source, at, owners, statement, role, application, unlisted, table, noted)
