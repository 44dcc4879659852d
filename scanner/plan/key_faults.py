"""Why a table cannot be walked by some columns, with all that it takes to cure that."""

import json

from scanner.plan import advice
from scanner.plan.tables import Column, Index, Table

_UNORDERED = {"json", "json[]", "xml", "xml[]"}
_GEOMETRIC = "G"


def unique_within(table: Table, columns: list[Column]) -> list[Index]:
    """The indexes that make these columns unique."""
    names = {column.name for column in columns}
    return [i for i in table.indexes if i.unique and not i.partial and {*i.columns} <= names]


def repeating_nulls(table: Table, columns: list[Column]) -> list[Column]:
    """The columns in which a NULL lets several rows have the same key."""
    # A materialized view cannot say NOT NULL, so its unique index is taken at its word.
    if table.kind == "m" or any(index.nulls_equal for index in unique_within(table, columns)):
        return []
    return [column for column in columns if not column.not_null]


def whole_keys(table: Table) -> list[list[Column]]:
    """The table's unique keys. Those that tell all its rows apart come first."""
    keys = [[table.columns[name] for name in index.columns if name] for index in table.whole_keys]
    return sorted(keys, key=lambda key: bool(repeating_nulls(table, key)))


def no_default(table: Table) -> str:
    if table.kind == "m":
        return (
            f"{table.name} has no unique index: name the columns that tell its rows apart as `key`"
        )
    cure = f"set {_setting(other)}" if (other := _other_key(table, [])) else "name a unique `key`"
    return f"{table.name} has no primary key: {cure}"


def not_unique(table: Table, columns: list[Column]) -> str:
    """A table that has a key of its own most likely repeats these columns, or may come to."""
    fault = f"the key ({_listed(columns)}) of {table.name} is not unique, so rows could be missed."
    if other := _other_key(table, columns):
        cure = f"Set {_setting(other)}."
        if not {*columns} < {*other}:
            cure += " Or, if no two rows can ever share this key, give it a unique index."
        if len(columns) == 1 < len(other):
            cure += " For [owners], name a table that has one row for each owner."
    elif any(c.type in _UNORDERED or c.category == _GEOMETRIC for c in columns):
        cure = "Its type has no order for an index to follow: choose another key."
    elif table.kind == "p":
        cure = (
            "A partitioned table's unique index must have every column that it is partitioned by: "
            "give it a primary key that has them, and remove `key`."
        )
    else:
        names = [column.quoted for column in columns]
        index = advice.create_index(table.name, table.kind, names, unique=True)
        cure = f"If no two rows share it, run: {index}"
    return f"{fault} {cure}"


def not_ordered(table: Table, columns: list[Column]) -> str:
    fault = f"no index on {table.name} is in the order of the key ({_listed(columns)})."
    return " ".join([fault, "Run:", *_ordering_index(table, columns)])


def _ordering_index(table: Table, columns: list[Column]) -> list[str]:
    """It takes the unique index's collations, since the columns' own may ignore case."""
    unique = unique_within(table, columns)[0]
    collations = dict(zip(unique.columns, unique.collations, strict=True))
    names = [
        column.quoted + (f" COLLATE {name}" if (name := collations.get(column.name)) else "")
        for column in columns
    ]
    return [advice.create_index(table.name, table.kind, names), *advice.index_caveats(table.kind)]


def _other_key(table: Table, columns: list[Column]) -> list[Column]:
    """A key that can be walked as the table stands, and if possible one with these columns."""
    keys = whole_keys(table)
    wider = [key for key in keys if columns and {*columns} < {*key}]
    return next(iter(wider or keys), [])


def _setting(columns: list[Column]) -> str:
    return f"key = {json.dumps([column.quoted for column in columns], ensure_ascii=False)}"


def _listed(columns: list[Column]) -> str:
    return ", ".join(column.quoted for column in columns)
