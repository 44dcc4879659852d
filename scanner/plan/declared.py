"""A `[[derived]]` entry held against the catalog. Mistakes are refused here, before any write."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import asyncpg

from scanner.db.failures import describe, state_class
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.equality import TEXTS, assigned, differs
from scanner.plan.key_faults import whole_keys
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table, read_cascades, read_table
from scanner.profile.hook import Hook, spot_of
from scanner.profile.sources import Derived
from scanner.profile.values import column_name

SQL = queries("declared")
T = TypeVar("T")
_BOOLEAN = 16
_GROUPING = "is in `together`, which is never written: give it an entry of its own"
# The planner's settings that leave it only indexes to read a table by. The mildest comes first.
STRICTEST_PLANNER = (SQL["by_index"], SQL["by_probes"])


@dataclass(frozen=True)
class Fallback:
    """A column's `otherwise`: its value in a row that the query does not return."""

    formula: Hook
    type_oid: int


@dataclass(frozen=True)
class Value:
    """One derived column."""

    column: Column
    type_oid: int  # of what the formula or the query gives
    formula: Hook | None
    otherwise: Fallback | None
    tolerance: float | None
    same: Hook | None = None
    guard: Hook | None = None


@dataclass(frozen=True)
class Stamp:
    """A column of `also`. One that reads the row has nothing to read in an insert."""

    column: Column
    formula: Hook
    reads_row: bool


@dataclass(frozen=True, eq=False)
class Declared:
    entry: Derived
    key: Key  # it has no columns if the table is one row
    owner: Column | None
    values: list[Value]
    stamps: list[Stamp]
    returned: Mapping[str, int]  # the query's columns, with their types
    where_fits_query: bool  # `where` reads only the query's columns, so it can judge a missing row
    walk: Key | None
    together: Key | None = None  # the columns that a group's rows share

    @property
    def span(self) -> Key:
        """What pages walk, and what a finding is filed under."""
        return self.together or self.key


async def plan_entry(tx: Transaction, entry: Derived, table: Table, owners: Key | None) -> Declared:
    await _require_writable(tx, entry, table)
    if entry.where:
        await _types(tx, "where", _selecting(table.name, entry.where, " is true"))
    returned = await _types(tx, "query", entry.query.subquery()) if entry.query else {}
    key = _key(entry, table, returned)
    together = await _together(tx, entry, key, returned) if entry.together else None
    owner = (together or key).columns[0] if key.columns else None
    if entry.owner:
        owner = _column(table, "owner", entry.owner)
    elif owners and owners.table.name == table.name:
        owner = owners.columns[0]
    if entry.action == "request" and not owner:
        raise ProfileError('action = "request" needs an `owner`: name its column')

    values = await _values(tx, entry, key, returned)
    grouping = together.columns if together else []
    stamps = []
    for column, formula in _by_column(table, "also", entry.also).items():
        if column in (*key.columns, *(value.column for value in values)):
            raise ProfileError(f"also.{column.name}: is in the key or is derived: remove it")
        if column in grouping:
            raise ProfileError(f"also.{column.name}: {_GROUPING}")
        await _types(tx, f"also.{column.name}", _assigning(table, column, formula))
        stamps.append(Stamp(column, formula, await reads_row(tx, formula)))
    fits = False
    if entry.where and entry.query:
        fits = await _parses(
            tx, _selecting(Sql.concat(entry.query.subquery(), f" {table.alias}"), entry.where)
        )
    walk = await _walk(tx, entry.walk, together or key) if entry.walk else None
    return Declared(entry, key, owner, values, stamps, returned, fits, walk, together)


async def reads_row(tx: Transaction, formula: Hook) -> bool:
    return not await _parses(tx, _selecting("(select) nothing", formula))


async def _require_writable(tx: Transaction, entry: Derived, table: Table) -> None:
    if entry.action != "write":
        return
    if table.kind == "m":
        raise ProfileError(
            f"{table.name} is a materialized view, whose rows PostgreSQL lets nobody write: "
            'set action = "report", or "request" with a [repair] that refreshes it'
        )
    if entry.extra == "delete" and (cascades := await read_cascades(tx, table)):
        raise ProfileError(
            f"extra: a delete from {table.name} cascades to {', '.join(cascades.values())}, and "
            'could not be undone: use `otherwise`, or extra = "report"'
        )


def _key(entry: Derived, table: Table, returned: Mapping[str, int]) -> Key:
    """By default the primary key; failing that, the first unique key that the query returns."""
    candidates = [[column.name for column in columns] for columns in whole_keys(table)]
    fitting = [names for names in candidates if not entry.query or {*names} <= returned.keys()]
    if not (entry.key or candidates):
        return Key(table, [], [], [])
    key = Key.choose(table, entry.key or (fitting or candidates)[0])
    absent = [column.quoted for column in key.columns if column.name not in returned]
    if entry.query and absent:
        raise ProfileError(
            f"query: must return the key of {table.name}, and lacks {', '.join(absent)}: "
            "select it under that name, or name another `key`"
        )
    return key


async def _together(tx: Transaction, entry: Derived, key: Key, returned: Mapping[str, int]) -> Key:
    """In the order of an index that begins with those columns, if there is one."""
    table, names = key.table, list(dict.fromkeys(entry.together or []))
    columns = [_column(table, "together", name) for name in names]
    if not key.columns:
        raise ProfileError(f"together: {table.name} has no key: give it a unique index")
    if key.skips_nulls:
        raise ProfileError(
            f"together: the key of {table.name} allows NULL, so a group could not be written "
            "whole: name a `key` whose columns are NOT NULL"
        )
    absent = [column.quoted for column in columns if column.name not in returned]
    if entry.query and absent:
        raise ProfileError(
            f"together: the query must return {', '.join(absent)}: select it under that name"
        )
    columns = list(map(table.column, table.ordered_by(names) or names))
    group = Key(table, columns, [None] * len(names), [0] * len(names))
    hint = "Its type has no order: group by another column."
    await _types(tx, "together", SQL["ordered"].format(table=table.name, order=group.order()), hint)
    return group


async def _values(
    tx: Transaction, entry: Derived, key: Key, returned: Mapping[str, int]
) -> list[Value]:
    table = key.table
    formulas: dict[Column, Hook | None] = {**_by_column(table, "columns", entry.columns)}
    for name in returned:
        column = _column(table, "query", name)
        if column not in key.columns and name not in (entry.together or []):
            formulas[column] = None
    otherwise = _by_column(table, "otherwise", entry.otherwise)
    tolerance = _by_column(table, "tolerance", entry.tolerance)
    same, guard = _by_column(table, "same", entry.same), _by_column(table, "guard", entry.guard)
    sections: dict[str, Mapping[Column, object]] = {
        "otherwise": otherwise,
        "tolerance": tolerance,
        "same": same,
        "guard": guard,
    }
    for section, named in sections.items():
        for column in named:
            if column not in formulas:
                raise ProfileError(f"{section}.{column.name}: is not a derived column: remove it")

    async def typed(name: str, column: Column, formula: Hook | None) -> int:
        """The formula's type, which must be one that an UPDATE of the column takes."""
        if formula:
            (oid,) = (await _types(tx, name, _selecting(table.name, formula))).values()
            assignment = _assigning(table, column, formula)
        else:
            assert entry.query is not None
            oid = returned[column.name]
            assignment = SQL["assignment_from_query"].format(
                table=table.name, column=column.quoted, query=entry.query.subquery()
            )
        # A CASE of labels is text, and is plainly meant for its enum.
        labels = column.category == "E" and oid in TEXTS
        if not (labels or (column.generated and entry.action != "write")):
            await _types(tx, name, assignment)
        return oid

    values = []
    for column in key.columns:
        if entry.query and returned[column.name] != column.type_oid:
            await typed(f"query: {column.name}", column, None)
    for column, formula in formulas.items():
        name = f"columns.{column.name}" if formula else f"query: {column.name}"
        if column in key.columns:
            raise ProfileError(f"{name}: is in the key, which is never written: name another `key`")
        if column.name in (entry.together or []):
            raise ProfileError(f"{name}: {_GROUPING}")
        fallback = None
        if hook := otherwise.get(column):
            fallback = Fallback(hook, await typed(f"otherwise.{column.name}", column, hook))
        value = Value(
            column, await typed(name, column, formula), formula, fallback, tolerance.get(column)
        )
        differs(column, "a", "b", value.type_oid, value.tolerance)  # refuses a tolerance of no use
        for section, conditions in (("same", same), ("guard", guard)):
            if condition := conditions.get(column):
                await _require_condition(tx, section, condition, entry, table, value)
        values.append(replace(value, same=same.get(column), guard=guard.get(column)))
    return values


async def _require_condition(
    tx: Transaction, section: str, condition: Hook, entry: Derived, table: Table, value: Value
) -> None:
    """A `same` or a `guard` is true or false, and sees nothing of the row but its two values."""
    column = value.column
    if value.formula:
        given = _selecting(table.name, value.formula)
    else:
        assert entry.query is not None
        query = Sql.concat(entry.query.subquery(), " scanner_q")
        given = SQL["type_of"].format(table=query, expression=column.quoted)
    pair = SQL["typed_pair"].format(
        column=column.quoted,
        table=table.name,
        expected=assigned(column, "scanner_given", value.type_oid),
        given=given,
    )
    name, hint = f"{section}.{column.name}", "Write it with `stored` and `expected`."
    (oid,) = (await _types(tx, name, _selecting(pair, condition), hint)).values()
    if oid != _BOOLEAN:
        raise ProfileError(f'{name}: must be true or false, as is "expected >= stored"')
    # In a WHERE, PostgreSQL refuses an aggregate or a set, which would not give one answer.
    await _types(tx, name, SQL["filtered"].format(table=pair, where=condition.condition()), hint)


async def _walk(tx: Transaction, name: str, key: Key) -> Key:
    try:
        walk = Key.choose(await read_table(tx, name), None)
    except ProfileError as error:
        raise ProfileError(f"walk: {error}") from None
    if not key.columns or walk.columns[0].category != key.columns[0].category:
        raise ProfileError(
            f"walk: the key of {walk.table.name} is not of the type of this entry's first key "
            "column: name the table that that column refers to"
        )
    return walk


def _column(table: Table, section: str, name: str) -> Column:
    try:
        return table.column(name)
    except ProfileError as error:
        raise ProfileError(f"{section}: {error}") from None


def _by_column(table: Table, section: str, named: Mapping[str, T]) -> dict[Column, T]:
    """TOML takes the quotes off a key, so a name is tried as it stands before it is read as SQL."""
    found = {}
    for name, item in named.items():
        with suppress(ValueError):
            name = name if name in table.columns else column_name(name)
        found[_column(table, section, name)] = item
    return found


def _selecting(table: Sql | str, formula: Hook, more: str = "") -> Sql:
    return SQL["type_of"].format(table=table, expression=Sql.concat(formula.condition(), more))


def _assigning(table: Table, column: Column, formula: Hook) -> Sql:
    return SQL["assignment"].format(
        table=table.name, column=column.quoted, expression=formula.condition()
    )


async def _types(
    tx: Transaction, name: str, statement: Sql, advice: str = "Correct the SQL."
) -> dict[str, int]:
    """PostgreSQL parses the statement, and runs nothing."""
    try:
        return await tx.result_types(statement)
    except asyncpg.PostgresError as error:
        if state_class(error) not in ("42", "0A", "22", "3F"):
            raise
        hint = getattr(error, "hint", None) or advice
        message = f"{name}: {describe(error)}. {hint}"
        if spot := spot_of(error, statement):
            message += f" (At {spot}.)"
        refusal = error if isinstance(error, asyncpg.InsufficientPrivilegeError) else None
        raise ProfileError(message, refusal=refusal) from None


async def _parses(tx: Transaction, statement: Sql) -> bool:
    with suppress(ProfileError):
        async with tx.savepoint():
            await _types(tx, "", statement)
        return True
    return False
