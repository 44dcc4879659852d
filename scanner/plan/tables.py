"""A table, its columns and its indexes, as the database's catalog has them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.profile.model import suggestion

SQL = queries("tables")
_TABLE = SQL["table"].format(stamp=SQL["stamp"].format(oid="c.oid"))
_UNCHANGED = SQL["unchanged"].format(stamp=SQL["stamp"].format(oid="meant"))
TIMESTAMPTZ = "timestamp with time zone"


@dataclass(frozen=True)
class Column:
    name: str
    quoted: str
    not_null: bool
    type: str  # of a domain, its base; with no length or precision, unless it is numeric
    type_oid: int
    full_type: str
    is_array: bool
    category: str  # PostgreSQL's letter for the type, or for an array's elements
    collation: str | None
    generated: bool
    domain: bool = False
    length: int | None = None
    hidden_schema: str | None = None  # where the type's operators are, if off the search path

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        """The name first, since that is where nearly all differ."""
        return isinstance(other, Column) and self.name == other.name and vars(self) == vars(other)

    def text(self, value: str | None = None) -> str:
        """SQL for the stored form of a value of this column, the same in every time zone."""
        value = value or self.quoted
        if self.type != TIMESTAMPTZ:
            return f"{value}::text"
        utc = f"({value} at time zone 'UTC')::text"
        return f"regexp_replace({utc}, '([0-9])( BC)?$', E'\\\\1+00\\\\2')"


@dataclass(frozen=True)
class Index:
    primary: bool
    unique: bool
    partial: bool
    nulls_equal: bool
    columns: list[str | None]
    directions: list[int]
    collations: list[str | None]  # only where it is not the column's own
    loose_collations: list[int | None]  # only where it takes different texts as equal


@dataclass(frozen=True)
class Table:
    name: str  # quoted, with its schema
    columns: dict[str, Column]
    indexes: list[Index]
    alias: str  # quoted, without its schema
    kind: str  # r, p for partitioned, or m for a materialized view
    stamp: str  # read before the rest, so any later change shows
    oid: int
    readable: bool  # as a whole, and not only column by column

    @property
    def whole_keys(self) -> list[Index]:
        """The unique indexes that cover every row and hold no expression."""
        return [i for i in self.indexes if i.unique and not i.partial and all(i.columns)]

    def ordered_by(self, names: Sequence[str]) -> list[str] | None:
        """These columns in the order of an index that begins with them, and sorts as they do."""
        for index in self.indexes:
            leading, sorts = index.columns[: len(names)], index.collations[: len(names)]
            if {*leading} == {*names} and not (index.partial or any(sorts)):
                return list(map(str, leading))
        return None

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        for column in self.columns.values():
            if column.name.lower() == name.lower():
                hint = f"; did you mean '{column.quoted}', with the double quotes?"
                break
        else:
            hint = suggestion(name, list(self.columns))
        raise ProfileError(f"{self.name} has no column {name}{hint}")


async def read_table(tx: Transaction, name: str, *, walked: bool = True) -> Table:
    """One that is not `walked` may be anything that can be selected from, such as a view."""
    found = await tx.fetch(_TABLE, name=name)
    if not found:
        raise ProfileError(f"the table {name} does not exist")
    table = found[0]
    if table["kind"] not in ("rpm" if walked else "rpmvf"):
        raise ProfileError(f"{table['name']} is not a table, so it has no index to walk")
    if table["inherited"] and walked:
        raise ProfileError(
            f"{table['name']} has inheritance children, across which no key is unique"
        )
    columns = await tx.fetch(SQL["columns"], oid=table["oid"])
    indexes = await tx.fetch(SQL["indexes"], oid=table["oid"])
    return Table(
        table["name"],
        {row["name"]: Column(**row) for row in columns},
        [Index(**row) for row in indexes],
        table["alias"],
        table["kind"],
        table["stamp"],
        table["oid"],
        table["readable"],
    )


def unchanged(tables: Mapping[str, Table]) -> Sql:
    """A SELECT of whether each of these names still means a table that is as it was read."""
    return _UNCHANGED.bind(tables=list(tables), stamps=[table.stamp for table in tables.values()])


async def read_cascades(tx: Transaction, table: Table) -> dict[str, str]:
    """SQL tests for rows that a delete would cascade to, each with the name of their table."""
    rows = await tx.fetch(SQL["cascades"], table=table.name, alias=table.alias)
    return {row["has_children"]: row["child"] for row in rows}
