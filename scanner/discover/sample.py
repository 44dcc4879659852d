"""A table, and some rows from all over it."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.equality import INTEGERS
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table, read_table

SQL = queries("discover")
ROWS = 1000
_BLOCKS = (300, 3000)  # to read at first, and in a table that proves to be mostly empty space
LONGEST_TEXT = 200  # that a sample holds
_WHOLE_NUMERICS = {f"numeric({digits},0)" for digits in range(1, 20)}
_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800
_REAL, _UUID = 700, 2950
_FRACTIONS = {_REAL, 701, 1700}

Row = tuple[str | None, ...]  # a key, or where a row lies in a table that has none
_PLACE = [("tableoid", "oid"), ("ctid", "tid")]


def kind_of(column: Column) -> str | None:
    """Values of one kind can be compared. Other types, such as JSON, are not looked at."""
    if column.is_array:
        return None
    if column.type_oid in INTEGERS | _FRACTIONS:
        return "number"
    if column.category in "BDET" or column.type_oid == _UUID:
        return column.type
    return "text" if column.category == "S" else None


def is_whole(column: Column) -> bool:
    return column.type_oid in INTEGERS or column.type in _WHOLE_NUMERICS


def is_real(column: Column) -> bool:
    """Whether it keeps only about seven digits."""
    return column.type_oid == _REAL


def unit(column: Column) -> float:
    """The step to which a number is rounded when the column stores it, or 0."""
    scale = "0" if is_whole(column) else column.type.partition(",")[2].rstrip(")")
    return 10.0 ** -int(scale) if scale else 0


def half_a_unit(column: Column) -> float:
    """How far a number may be from what the column holds once it is given that number."""
    return 0.5000001 * unit(column) or 1e-9


def fetched(value: str, kind: str | None, whole: bool) -> str:
    """SQL for a value as it is compared here. As text, any date can be read."""
    if kind == "number":
        return value if whole else f"({value})::float8"
    if kind == "boolean":
        return value
    return f"left(({value})::text, {LONGEST_TEXT})"


def stored(alias: str, column: Column) -> str:
    cast = "::bigint" if column.type in _WHOLE_NUMERICS else ""
    return fetched(f"{alias}.{column.quoted}{cast}", kind_of(column), is_whole(column))


def best_key(table: Table) -> Key | None:
    for index in table.whole_keys:
        with suppress(ProfileError):
            key = Key.choose(table, [name for name in index.columns if name])
            if not key.skips_nulls:
                return key
    return None


@dataclass(frozen=True, eq=False)
class Sample:
    table: Table
    bare: str  # the table's name, unquoted and without its schema
    key: Key | None
    stamped: list[str]
    percent: float  # of the table's blocks, that were read
    size: int  # the table's rows, estimated from those
    rows: list[Row]
    values: dict[Column, list[object]]

    @property
    def whole(self) -> bool:
        return self.size == len(self.rows)

    @property
    def schema(self) -> str:
        return self.table.name.removesuffix(self.table.alias)

    @cached_property
    def places(self) -> dict[Row, int]:
        return {row: n for n, row in enumerate(self.rows)}

    @property
    def identity(self) -> list[tuple[str, str]]:
        """The SQL and the type of each part of a `Row`."""
        return [(term.sql, term.type) for term in self.key.terms] if self.key else _PLACE

    def label(self, column: Column) -> str:
        """As a column is named to people."""
        return f"{self.table.name}.{column.quoted}"

    def can_write(self, column: Column) -> bool:
        """Whether an entry could, which needs a key that the column is no part of."""
        return self.key is not None and column not in self.key.columns

    @cached_property
    def counts(self) -> dict[Column, Counter[object]]:
        return {column: Counter(values) for column, values in self.values.items()}

    @cached_property
    def _commonest(self) -> dict[Column, object]:
        return {column: counts.most_common(1)[0][0] for column, counts in self.counts.items()}

    def commonest(self, column: Column) -> object:
        return self._commonest[column]

    def is_mostly_one(self, column: Column) -> bool:
        """Whether so many rows hold its commonest value that a few rows may show no other."""
        return self.counts[column][self.commonest(column)] > 0.5 * len(self.rows)

    @cached_property
    def epochs(self) -> set[Column]:
        """The columns that hold times as seconds or milliseconds since 1970, and 0 for none."""
        whole = (c for c in self.counts if is_whole(c) and c not in self.own_ids)
        return {column for column in whole if _are_epochs(self.counts[column].keys() - {None, 0})}

    @cached_property
    def flags(self) -> set[Column]:
        """The numbers that are only ever 0 or 1."""
        whole = (column for column in self.counts if is_whole(column))
        return {column for column in whole if self.counts[column].keys() <= {0, 1, None}}

    def is_unique(self, columns: tuple[Column, ...]) -> bool:
        names = {column.name for column in columns}
        declared = any({*index.columns} <= names for index in self.table.whole_keys)
        return declared or any(column in self.own_ids for column in columns)

    @cached_property
    def beyond_floats(self) -> set[Column]:
        """Those with whole numbers so large that a float cannot tell one from the next."""
        return {
            column
            for column in filter(is_whole, self.counts)
            if any(isinstance(it, int) and abs(it) > 2**53 for it in self.counts[column])
        }

    @cached_property
    def own_ids(self) -> list[Column]:
        """Its key if that is one column, and an `id` that is unique though nothing declares so."""
        key = self.key.columns if self.key else []
        found = list(key) if len(key) == 1 else []
        for column, counts in self.counts.items():
            serial = is_whole(column) and column.name in self.stamped and not found
            unique = len(counts) == len(self.rows) and None not in counts
            # In a longer key, each tenant may count from 1, and a sample may meet no number twice.
            shown = self.whole or (
                self.has_index(column) and not (column in key and is_whole(column))
            )
            if (column.name.lower() == "id" or serial) and unique and shown and column not in found:
                return [*found, column]
        return found

    def has_index(self, *columns: Column, after: Column | None = None) -> bool:
        """Whether an index starts with one of these columns, or has it second to `after`."""
        starts = [[*([after.name] if after else []), column.name] for column in columns]
        whole = [index.columns for index in self.table.indexes if not index.partial]
        return any(index[: len(start)] == start for index in whole for start in starts)


def _are_epochs(numbers: Collection[Any]) -> bool:
    low, high = min(numbers, default=0), max(numbers, default=0)
    return any(unit * _YEAR_2000 < low and high < unit * _YEAR_2100 for unit in (1, 1000))


def drawn(percent: float) -> Sql:
    return SQL["drawn"].format(percent=f"{percent:.9f}")


async def draw(tx: Transaction, name: str, bare: str) -> Sample:
    table = await read_table(tx, name)
    blocks, stamped = await tx.row(SQL["facts"], table=name)
    key = best_key(table)
    keys = {column.quoted: column.text() for column in key.columns} if key else {}
    keys = keys or {name: f"{name}::text" for name, _ in _PLACE}
    columns = [column for column in table.columns.values() if kind_of(column)]
    values = [*keys.values(), *(stored(table.alias, column) for column in columns)]
    names = dict.fromkeys([*keys, *(column.quoted for column in columns)])
    statement = SQL["sample"].format(
        values="".join(f", {value}" for value in values),
        columns="".join(f", {name}" for name in names),
        table=table.name,
        alias=table.alias,
    )
    for most in _BLOCKS:
        percent = min(100, 100 * most / max(blocks, 1))
        found = await tx.fetch(statement.format(drawn=drawn(percent)), most=ROWS)
        if percent == 100 or len(found) == ROWS:
            break
    first = 1 + len(keys)
    return Sample(
        table,
        bare,
        key,
        stamped,
        percent,
        round(found[0][0] * 100 / percent) if found else 0,
        [tuple(row[1:first]) for row in found],
        {column: [row[n] for row in found] for n, column in enumerate(columns, first)},
    )
