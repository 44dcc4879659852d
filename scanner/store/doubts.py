"""scanner.doubts: what has happened that no sweep which began earlier can vouch for.

Doubts are counted, and a sweep notes the count when it begins. While the count differs from that of
the last whole sweep, the source is not `right`, and its next sweep is due.
"""

from collections.abc import Collection, Sequence, Set

from scanner.db.sql import Sql, queries
from scanner.plan.reads import Reads
from scanner.store.page import Page

SQL = queries("doubts")
_ONE, _READERS = (SQL["cast"].format(doubted=SQL[name]) for name in ("one", "readers"))


def count_for(definition: str) -> Sql:
    """An expression about the cursor `c`. `definition` is SQL."""
    return SQL["count"].format(definition=definition)


def casting(doubted: Sql | str) -> Sql:
    """A statement that doubts what this SELECT gives: profile, source, definition and reason."""
    return SQL["cast"].format(doubted=doubted)


def cast(page: Page, source: str, reason: str, definition: str = "") -> None:
    page.defer(_ONE, source=source, definition=definition, reason=reason)


def after_writes(
    page: Page, source: str, table: str, columns: Sequence[str], rows: bool, spared: Collection[str]
) -> None:
    """Doubt the sources that read these columns, or with `rows` any part of the table."""
    page.defer(
        _READERS,
        source=source,
        tables=[table],
        columns=columns,
        rows=rows,
        spared=list(spared),
        itself=False,
        own_reason="it has written values that its own formula reads",
        reason=f"{source} has written values that it reads",
    )


def after_undo(page: Page, source: str, tables: Collection[str]) -> None:
    page.defer(
        _READERS,
        source=source,
        tables=list(tables),
        columns=[],
        rows=True,
        spared=[],
        itself=True,
        own_reason="its writes have been undone",
        reason=f"writes of {source} have been undone",
    )


async def note_reads(page: Page, source: str, reads: Reads) -> None:
    """The page has this source's cursor."""
    await page.fetch(
        SQL["note_reads"],
        source=source,
        schemas=[each.schema for each in reads.parts],
        tables=[each.table for each in reads.parts],
        columns=[each.column for each in reads.parts],
        functions=list(reads.functions),
    )


async def noted_reads(page: Page) -> dict[str, set[str]]:
    """What each source's check reads, in the form that doubts.sql describes."""
    return {source: {*reads} for source, reads in await page.fetch(SQL["noted_reads"])}


def reads_table(reads: Set[str], table: str) -> bool:
    return f"*.{table.lower()}" in reads or any(each.startswith(table) for each in reads)


def reads_any(reads: Set[str], table: str, columns: Sequence[str], *, rows: bool) -> bool:
    """Whether it reads any of these columns, or with `rows` which rows the table has."""
    written = {table, f"*.{table.lower()}"} if rows else set()
    for column in columns:
        written |= {f"{table}.{column}", f"{table}.*", f"*.{column.lower()}"}
    return not written.isdisjoint(reads)
