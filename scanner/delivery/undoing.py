"""Taking writes back from their journal entries. It needs the table, and no formula."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.delivery.statements import SQL
from scanner.plan import groups
from scanner.plan.key_faults import repeating_nulls
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table, read_cascades, read_table
from scanner.store import journal
from scanner.store.journal import Entry
from scanner.store.page import Page


class RowState(NamedTuple):
    present: bool
    changed: list[str] | None  # the columns that no longer hold what was written; None if locked
    has_children: bool | None
    group_rows: int | None = None  # known for one entry of each group


class Undoing:
    """The statements for entries that share a table, an action and their columns."""

    def __init__(self, source: str, like: Entry, table: Table, cascades: Sequence[str]) -> None:
        self._source, self._action = source, like.action
        # A whole row may have lost a column since. A column that was updated must still be there.
        named = [*(like.after or like.before)]
        kept = named if like.action == "update" else [n for n in named if n in table.columns]
        columns = [column for column in map(table.column, kept) if not column.generated]
        old = [_recorded("before", column) for column in columns]
        grouping = list(json.loads(like.group.values)) if like.group else []
        self._slots: dict[str, Sql | str] = {
            "table": table.name,
            "same_key": _same_values(table, "key", list(like.key)),
            "same_group": _same_values(table, "group", grouping),
            "has_children": " or ".join(cascades) or "false",
            "columns": ", ".join(column.quoted for column in columns),
            "values": ", ".join(old),
            "assignments": ", ".join(
                f"{c.quoted} = {v}" for c, v in zip(columns, old, strict=True)
            ),
            "changed": ", ".join(
                f'case when {column.quoted}::text collate "C" is distinct from '
                f"{_recorded('after', column)}::text then {literal(column.name)} end"
                for column in columns
            ),
        }

    @staticmethod
    def shape_of(entry: Entry) -> object:
        """The same for entries that can share one."""
        grouping = (*json.loads(entry.group.values),) if entry.group else ()
        return entry.relation, entry.action, (*entry.key,), (*entry.before, *entry.after), grouping

    @classmethod
    async def of(cls, tx: Transaction, source: str, like: Entry) -> "Undoing":
        table = await read_table(tx, like.relation)
        cascades = await read_cascades(tx, table) if like.action == "insert" else {}
        return cls(source, like, table, list(cascades))

    async def inspect(self, page: Page, ids: Sequence[int], *, lock: bool) -> dict[int, RowState]:
        strength = "no key update" if self._action == "update" else "update"
        statement = SQL["inspect"].format(lock=f"for {strength} skip locked" if lock else "")
        rows = await page.fetch(self._filled(statement, ids))
        return {row[0]: RowState(*row[1:]) for row in rows}

    async def sizes_of_groups(self, page: Page, ids: Sequence[int]) -> dict[int, int]:
        """How many rows each entry's group has now."""
        rows = await page.fetch(self._filled(groups.SQL["count_for_undo"], ids))
        return {row[0]: row[1] for row in rows}

    async def restore(self, page: Page, ids: Sequence[int]) -> set[int]:
        """The rows have been locked and inspected. Gives the entries that were taken back."""
        statement = self._filled(SQL[f"undo_{self._action}"], ids)
        # The table's triggers see the zone that they saw for the write.
        async with page.tx.in_zone(page.binding.profile.source(self._source).time_zone):
            return {row[0] for row in await page.fetch(statement)}

    def _filled(self, statement: Sql, ids: Sequence[int]) -> Sql:
        return statement.format(entries=journal.selecting(self._source, ids), **self._slots)


def _recorded(part: str, column: Column) -> str:
    return f"cast(scanner_{part} ->> {literal(column.name)} as {column.type})"


def _same_values(table: Table, part: str, names: list[str]) -> str:
    """Compared as the key's index sorts it, so that the index is used."""
    indexes = [index for index in table.indexes if {*index.columns[: len(names)]} == {*names}]
    collations = (
        dict(zip(indexes[0].columns, indexes[0].collations, strict=True)) if indexes else {}
    )
    columns = [table.column(name) for name in names]
    key = Key(
        table,
        columns,
        [collations.get(name) for name in names],
        [0] * len(names),
        skips_nulls=part == "key" and bool(repeating_nulls(table, columns)),
    )
    conditions = []
    for column, term in zip(columns, key.terms, strict=True):
        value = _recorded(part, column)
        nulls = f" or {term.sql} is null and {value} is null" if term.nullable else ""
        conditions.append(f"({term.sql} = {value}{nulls})")
    return " and ".join(conditions) or "true"
