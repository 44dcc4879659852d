"""A rule held against the catalog: what it is walked by, and whose its findings are.

A rule about groups is walked by `together`, and one about rows by the table's key. Where there is
no key, a digest of the whole row stands in for one.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, permutations

import asyncpg

from scanner.db.failures import describe, state_class
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import declared, ranges
from scanner.plan.explaining import nodes_of
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table
from scanner.plan.walking import spelt_as
from scanner.profile.hook import Hook, spot_of
from scanner.profile.names import names_in
from scanner.profile.rules import Rule
from scanner.profile.values import column_name

SQL = queries("rules")
_BOOLEAN, _TEXT, _JSONB = 16, 25, 3802
_MOST_ORDERS = 24  # of `together`, that are tried against the indexes
_GROUPING_ERROR, _WINDOWING_ERROR = "42803", "42P20"


@dataclass(frozen=True, eq=False)
class RulePlan:
    rule: Rule
    key: Key  # in the order of the walk. Its columns may be expressions
    parts: list[Column]  # the same columns, in the order of the profile
    owner: Column  # for a key of several columns and no `owner`, their texts as a JSON array
    indexed: int  # how many of the key's first columns an index gives in order
    walks_where: bool  # the walk passes only the rows of `where`, and not all of the index
    keyless: bool

    @property
    def table(self) -> Table:
        return self.key.table

    @property
    def owner_is_array(self) -> bool:
        return not self.owner.quoted

    @property
    def group_by(self) -> str:
        return _group_by(self.parts) if self.rule.together else ""

    @property
    def owners_column(self) -> Column | None:
        """The one column of text that the owner is made from, as by `lower(email)`."""
        if is_column(self.table, self.owner) or self.keyless or self.owner.category != "S":
            return None
        read = [self.table.columns.get(name) for name in names_in([self.owner.quoted])]
        columns = [column for column in read if column]
        return columns[0] if len(columns) == 1 and columns[0].category == "S" else None

    def rows(self, *conditions: Sql | str, where: bool = True) -> Sql:
        """Those that the rule is about, among the rows that meet the conditions."""
        grouped = self.parts if self.rule.together else []
        return _rows(grouped, self.rule.where if where else None, *conditions)


def _made(name: str, sql: str, type: str, oid: int, category: str) -> Column:
    """An expression, as a column."""
    return Column(name, sql, True, type, oid, type, category == "A", category, None, False)


def is_column(table: Table, column: Column) -> bool:
    return column.name in table.columns and table.columns[column.name].quoted == column.quoted


async def plan_rule(tx: Transaction, rule: Rule, table: Table, owners: Key | None) -> RulePlan:
    if rule.where:
        await _require_condition(tx, "where", rule.where, table, "")
    if rule.together:
        parts = list(dict.fromkeys([await _part(tx, table, hook) for hook in rule.together]))
        key, indexed, walks_where = await _walk(tx, table, parts, rule.where)
        keyless = False
    elif own := _row_key(rule, table):
        key, parts, indexed, walks_where, keyless = own, own.columns, len(own.columns), False, False
    else:
        parts = [_made("the row", f"md5(row({table.alias}.*)::text)", "text", _TEXT, "S")]
        key, indexed, walks_where, keyless = Key(table, parts, ['"C"'], [0]), 0, True, True
    group_by = _group_by(parts) if rule.together else ""
    await _require_condition(tx, "require", rule.require, table, group_by)
    for name, hook in rule.show.items():
        shown = Sql.concat("to_jsonb(", hook.condition(), ") is null")
        await _parse(tx, f"show.{name}", _filtered(table, group_by, shown), bool(group_by))
    owner = _owner(rule, table, parts, owners)
    plan = RulePlan(rule, key, parts, owner, indexed, walks_where, keyless)
    if rule.action == "request":
        _require_repairable(plan, owners)
    if rule.watch and not rule.works_out_its_map:
        _require_watchable(plan)
    return plan


def require_owner_type(plan: RulePlan, expected: Column) -> None:
    """A profile has one repair, whose owners are all of one type."""
    if plan.owner.category != expected.category:
        raise ProfileError(
            f"owner: {plan.owner.name} is {plan.owner.type}, and the [repair] takes "
            f"{expected.type}: name another `owner`, or give the rule a profile of its own"
        )


async def spelt_owners(tx: Transaction, plan: RulePlan, typed: Sequence[str]) -> list[str]:
    """Those of the texts that could be an owner, as the rule's findings write them."""
    if not plan.owner_is_array:
        return await spelt_as(tx, plan.owner, typed)
    owners = []
    for text in typed:
        with suppress(ValueError):
            fields = json.loads(text, parse_int=str, parse_float=str)
            if isinstance(fields, list) and None not in fields:
                pairs = list(zip(plan.parts, fields, strict=True))
                spelt = [await spelt_as(tx, part, [str(field)]) for part, field in pairs]
                owners.append(json.dumps([one for (one,) in spelt], ensure_ascii=False))
    return list(dict.fromkeys(owners))


def _row_key(rule: Rule, table: Table) -> Key | None:
    """A key that every row has."""
    if rule.key:
        try:
            if nullable := [name for name in rule.key if not table.column(name).not_null]:
                raise ProfileError(f"{nullable[0]} may be NULL: name another, or remove `key`")
            return Key.choose(table, rule.key)
        except ProfileError as error:
            raise ProfileError(f"key: {error}") from None
    for index in table.whole_keys:
        names = [name for name in index.columns if name]
        if all(table.columns[name].not_null for name in names):
            return Key.choose(table, names)
    return None


async def _part(tx: Transaction, table: Table, hook: Hook) -> Column:
    """One column or expression of `together`. Rows in which it is NULL are left out."""
    text = hook.text[hook.main]
    if column := _column_named(table, text):
        part, sql = replace(column, not_null=True), Sql.concat(column.quoted)
    else:
        sql = hook.condition()
        await _parse(tx, "together", _filtered(table, "", Sql.concat(sql, " is null")), None)
        if not await declared.reads_row(tx, hook):
            raise ProfileError(f"together: {text} is the same for every row: name a column")
        (oid,) = (await _parse(tx, "together", _selecting(table, "", sql), None)).values()
        found = await tx.row(SQL["type"], oid=oid)
        if found["pseudo"]:
            raise ProfileError(f'together: {text} is several values: list them, as in ["a", "b"]')
        part = _made(text, str(sql), found["name"], oid, found["category"])
    if part.hidden_schema:
        raise ProfileError(
            f"together: {part.quoted} cannot be compared as {part.type}: "
            f"add {part.hidden_schema} to the search_path"
        )
    ordered = SQL["sorted"].format(table=table.name, rows="true", order=sql)
    await _parse(tx, "together", ordered, None, f"Group by its text, as in {part.quoted}::text.")
    return part


def _column_named(table: Table, text: str) -> Column | None:
    """None if it is an expression. A name is read as SQL, and failing that as it stands."""
    try:
        name = column_name(text)
    except ValueError:
        return table.columns.get(text)
    try:
        return table.column(text if text in table.columns and name not in table.columns else name)
    except ProfileError as error:
        raise ProfileError(f"together: {error}") from None


async def _walk(
    tx: Transaction, table: Table, parts: list[Column], where: Hook | None
) -> tuple[Key, int, bool]:
    """The order that an index serves best, for how many columns, and whether only with `where`."""
    count = len(parts)
    best = Key(table, parts, [None] * count, [0] * count), 0, True
    # A role that may not read the table still gets a plan, from which `doctor` lists its grants.
    with suppress(asyncpg.InsufficientPrivilegeError):
        async with tx.savepoint(setup=SQL["in_index_order"]) as savepoint:
            savepoint.keep = False
            for order in islice(permutations(parts), _MOST_ORDERS):
                key = replace(best[0], columns=list(order))
                for narrowed in (None, where) if where else (None,):
                    indexed = await _in_order(tx, key, _rows(parts, narrowed))
                    if indexed > best[1]:
                        best = key, indexed, bool(narrowed)
                    if indexed == count:
                        return best
    return best


async def _in_order(tx: Transaction, key: Key, rows: Sql) -> int:
    """How many of the key's first columns come from an index in order. The planner is asked."""
    statement = SQL["sorted"].format(table=key.table.name, rows=rows, order=key.order())
    nodes = nodes_of(await tx.value(declared.SQL["explain"].format(statement=statement)))
    sorts = [node for node in nodes if node["Node Type"] in ("Sort", "Incremental Sort")]
    return min((len(sort.get("Presorted Key", [])) for sort in sorts), default=len(key.columns))


def _owner(rule: Rule, table: Table, parts: list[Column], owners: Key | None) -> Column:
    if rule.owner:
        try:
            column = table.column(rule.owner)
        except ProfileError as error:
            raise ProfileError(f"owner: {error}") from None
        among = [part for part in parts if part.quoted == column.quoted]
        if rule.together and not among:
            raise ProfileError(
                f"owner: a group's rows may differ in {column.quoted}: add it to `together`, "
                "or remove `owner`"
            )
        return among[0] if among else column
    if owners and owners.table.name == table.name and not rule.together:
        return owners.columns[0]
    if len(parts) == 1:
        return parts[0]
    name = f"a JSON array of {' and '.join(part.name for part in parts)}"
    return _made(name, "", "jsonb", _JSONB, "U")


def _require_repairable(plan: RulePlan, owners: Key | None) -> None:
    """The key of another table, or some other column of the owners', is no owner's id."""
    rule, table = plan.rule, plan.table
    if owners and owners.table.name == table.name:
        nobody = plan.owner.quoted != owners.columns[0].quoted
    elif owners:
        nobody = plan.owner_is_array or not rule.together
    else:
        nobody = plan.keyless
    if nobody and not rule.owner:
        cure = f"name the column of {table.name} that holds the owner, as `owner`"
        if rule.together:
            cure += ", or give the rule a profile with no [owners], whose repair takes groups"
        raise ProfileError(f'action = "request" needs to know whose a finding is: {cure}')


def _require_watchable(plan: RulePlan) -> None:
    """A trigger reads one column of the changed row. Another table's may hold any group's value."""
    rule, owner = plan.rule, plan.owner
    cure = None
    if plan.owner_is_array or (plan.keyless and not rule.owner):
        cure = "name it as `owner`"
    elif not (is_column(plan.table, owner) or plan.owners_column):
        watched = names_in(name.rpartition(".")[2] for name in rule.watch)
        if rule.bare_table in watched:
            cure = f"keep {owner.name} in a generated column, and name that as `together`"
    if cure:
        raise ProfileError(f"watch: a write names its owner by one column: {cure}")


def _rows(parts: Sequence[Column], where: Hook | None, *conditions: Sql | str) -> Sql:
    present = [f"{part.quoted} is not null" for part in parts]
    return ranges.every([*conditions, *present, *([where.condition()] if where else [])])


def _group_by(parts: Sequence[Column]) -> str:
    return f"group by {', '.join(part.quoted for part in parts)}"


def _selecting(table: Table, group_by: str, expression: Sql) -> Sql:
    return SQL["select"].format(
        expressions=expression, table=table.name, rows="true", group_by=group_by
    )


def _filtered(table: Table, group_by: str, condition: Sql) -> Sql:
    if group_by:
        return SQL["having"].format(table=table.name, group_by=group_by, condition=condition)
    return SQL["select"].format(expressions="", table=table.name, rows=condition, group_by="")


async def _require_condition(
    tx: Transaction, name: str, hook: Hook, table: Table, group_by: str
) -> None:
    grouped = bool(group_by) if name == "require" else None
    filtered = _filtered(table, group_by, Sql.concat(hook.condition(), " is null"))
    await _parse(tx, name, filtered, grouped)
    types = await _parse(tx, name, _selecting(table, group_by, hook.condition()), grouped)
    if [*types.values()] != [_BOOLEAN]:
        example = "sum(amount) = 0" if group_by else "ends_at > starts_at"
        raise ProfileError(f'{name}: must be true or false, as is "{example}"')


async def _parse(
    tx: Transaction, name: str, statement: Sql, grouped: bool | None, advice: str = ""
) -> dict[str, int]:
    """Nothing is run. `grouped` is None for SQL that is about one row in any rule."""
    try:
        return await tx.result_types(statement)
    except asyncpg.PostgresError as error:
        if state_class(error) not in ("42", "0A", "22", "3F"):
            raise
        problem = describe(error)
        advice = advice or getattr(error, "hint", None) or "Correct the SQL."
        if (state := getattr(error, "sqlstate", None)) == _WINDOWING_ERROR:
            problem = "a window function would see only the rows of one page"
            advice = "Use a subquery, or an aggregate with `together`."
        elif state == _GROUPING_ERROR and grouped:
            advice = "With `together` it is about a group: use aggregates, such as bool_and(...)."
        elif state == _GROUPING_ERROR:
            problem, advice = "it is about one row, and has an aggregate", "Take that out."
            if grouped is not None:
                advice = 'Say which rows belong together, as in together = "document_id".'
        spot = spot_of(error, statement)
        message = f"{name}: {problem}. {advice}" + (f" (At {spot}.)" if spot else "")
        refusal = error if isinstance(error, asyncpg.InsufficientPrivilegeError) else None
        raise ProfileError(message, refusal=refusal) from None
