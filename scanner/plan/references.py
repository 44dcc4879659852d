"""A reference held against the catalog, and made into a declared entry."""

from dataclasses import dataclass, replace

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import declared, ranges
from scanner.plan.declared import Declared, _column, _types, plan_entry
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table, read_cascades, read_table
from scanner.plan.walking import estimate_rows
from scanner.profile.hook import Hook
from scanner.profile.references import Reference

SQL = queries("references")
_KINDS, _WRITERS = (SQL[name].format(behind=SQL["behind"]) for name in ("kinds", "writers"))
_A_MOMENT = 0.001  # seconds


@dataclass(frozen=True)
class Link:
    """A referring column, and the parent's that it names."""

    ours: Column
    theirs: Column
    compared: Sql  # ours, brought to the type and the collation of theirs

    @property
    def converted(self) -> bool:
        types = (self.ours, self.theirs)
        return self.ours.type_oid != self.theirs.type_oid and "S" in (c.category for c in types)


@dataclass(frozen=True)
class Tie:
    """The SQL that tells an orphan from a row that has its parent."""

    entry: Reference
    parent: Table
    links: list[Link]

    @property
    def where(self) -> Sql | str:
        return self.entry.where.condition() if self.entry.where else "true"

    @property
    def refers(self) -> Sql:
        """As in a foreign key, one NULL among the columns is enough to refer to nothing."""
        return ranges.every([f"{link.ours.quoted} is not null" for link in self.links])

    @property
    def parents(self) -> Sql:
        named = (f"{link.theirs.quoted} as scanner_p{n}" for n, link in enumerate(self.links))
        to_where = self.entry.to_where.condition() if self.entry.to_where else "true"
        return SQL["parents"].format(
            columns=", ".join(named), parent=self.parent.name, to_where=to_where
        )

    @property
    def orphaned(self) -> Sql:
        pairs = [Sql.concat(f"scanner_p{n} = ", k.compared) for n, k in enumerate(self.links)]
        return SQL["orphaned"].format(
            refers=self.refers, parents=self.parents, matching=ranges.every(pairs)
        )

    @property
    def orphaned_remotely(self) -> Sql:
        """It has the slots `table` and `table_rows`."""
        names = [f"scanner_p{n}" for n in range(len(self.links))]
        wanted = [
            SQL["wanted"].format(theirs=name, ours=link.compared)
            for name, link in zip(names, self.links, strict=True)
        ]
        statement = SQL["orphaned_remotely"].format(
            ours=Sql.join(", ", (link.compared for link in self.links)),
            theirs=", ".join(names),
            parents=self.parents,
            wanted=ranges.every(wanted),
        )
        return statement.format(refers=self.refers, where=self.where)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedReference(Declared):
    """Its entry has `columns`: each is NULL in an orphan, and otherwise what it holds."""

    tie: Tie
    parent_rows: int  # an estimate
    remote: bool  # the parents are in a foreign table
    feeds_itself: bool  # its writes can make more orphans


async def plan_reference(
    tx: Transaction, entry: Reference, table: Table, owners: Key | None
) -> PlannedReference:
    key = _key(entry, table)
    if entry.where:
        filtered = declared.SQL["filtered"].format(table=table.name, where=entry.where.condition())
        await _types(tx, "where", filtered)
    tie = await _tie(tx, entry, table)
    ours = [link.ours for link in tie.links]
    formulas = {column: _formula(tie, column) for column in ours}
    nullified = _nullable(ours, key) if entry.orphans == "nullify" else []
    owned = entry.owner or (owners and owners.table.name == table.name)
    # What it shares with any entry is planned as for one. Its writes have their own refusals.
    as_an_entry = {
        "key": [column.name for column in key.columns],
        "columns": {column.name: formulas[column] for column in nullified},
        "owner": entry.owner if owned else ours[0].name,
        "action": "report",
    }
    ordinary = await plan_entry(tx, entry.model_copy(update=as_an_entry), table, owners)
    kinds = await tx.row(_KINDS, parent=tie.parent.oid, table=table.oid)
    # A subquery in a condition may look at the very rows that are written.
    subqueries = any(hook and hook.mentions("select") for hook in (entry.where, entry.to_where))

    planned = entry.model_copy(update={"columns": {c.name: f for c, f in formulas.items()}})
    if kinds["remote"] and not entry.wait:
        # The other server's snapshot may be older than ours, and lack the parent of a new row. A
        # second look, in a new transaction, knows that the row was there before that snapshot.
        planned = planned.model_copy(update={"settle": _A_MOMENT})
    plan = PlannedReference(
        **{**vars(ordinary), "entry": planned},
        tie=tie,
        parent_rows=await estimate_rows(tx, tie.parent),
        remote=kinds["remote"],
        feeds_itself=kinds["own"] or subqueries,
    )
    if entry.action == "write" and entry.orphans != "report":
        if table.kind == "m":
            raise ProfileError(
                f"orphans: {table.name} is a materialized view, whose rows PostgreSQL lets nobody "
                'write: set orphans = "report"'
            )
        if kinds["materialized"]:
            raise ProfileError(
                "to: the parents come from a materialized view, which lacks those that are newer "
                'than its last refresh: name a table, or set orphans = "report"'
            )
        await refuse_cascades(tx, plan)
    return plan


async def refuse_cascades(tx: Transaction, plan: PlannedReference) -> None:
    """The journal would not have the rows that a foreign key changes along with an orphan."""
    table, change = plan.key.table, "a delete from"
    if plan.values:
        change, columns = "setting NULL in", [value.column.name for value in plan.values]
        reached = await tx.value(SQL["update_cascades"], table=table.name, columns=columns)
    else:
        reached = list(dict.fromkeys((await read_cascades(tx, table)).values()))
    if reached:
        other = "" if plan.values else '"nullify" or '
        raise ProfileError(
            f"orphans: {change} {table.name} cascades to {', '.join(reached)}, and could not be "
            f'undone: set orphans = {other}"report"'
        )


async def open_writers(tx: Transaction, plan: PlannedReference) -> set[str]:
    """The transactions that may be about to commit a parent."""
    return set(await tx.value(_WRITERS, parent=plan.tie.parent.oid))


def _key(entry: Reference, table: Table) -> Key:
    if entry.key:
        return Key.choose(table, entry.key)
    keys = [[name for name in index.columns if name] for index in table.whole_keys]
    if not keys:
        raise ProfileError(
            f"table: {table.name} has no primary key and no unique index, so its rows cannot be "
            f"told apart. Give it one, as with: ALTER TABLE {table.name} ADD row_id bigint "
            "GENERATED ALWAYS AS IDENTITY PRIMARY KEY; (which rewrites the table)"
        )
    never_null = [names for names in keys if all(table.columns[n].not_null for n in names)]
    return Key.choose(table, (never_null or keys)[0])


async def _tie(tx: Transaction, entry: Reference, table: Table) -> Tie:
    ours = [_column(table, "column", name) for name in entry.column]
    try:
        parent = await read_table(tx, entry.to, walked=False)
    except ProfileError as error:
        hint = "; a column goes in `to_column`" if "." in entry.to else ""
        raise ProfileError(f"to: {error}: name the parent's table{hint}") from None
    theirs = [_column(parent, "to_column", name) for name in _parent_columns(entry, parent)]
    if len(ours) != len(theirs):
        key = "to_column" if entry.to_column else "column"
        raise ProfileError(
            f"{key}: ({_listed(ours)}) cannot refer to ({_listed(theirs)}) of {parent.name}: "
            "give `column` and `to_column` as many columns as each other, in the same order"
        )
    if parent.oid == table.oid and ours == theirs:
        raise ProfileError("to: each row would be its own parent: name the parent's table")
    if entry.to_where:
        alone = declared.SQL["filtered"].format(table=parent.name, where=entry.to_where.condition())
        await _types(tx, "to_where", alone, f"It sees the columns of {parent.name} alone.")
    tie = Tie(entry, parent, [_link(entry, *pair) for pair in zip(ours, theirs, strict=True)])
    whole = declared.SQL["filtered"].format(table=table.name, where=tie.orphaned)
    try:
        await _types(tx, "column", whole)
    except ProfileError as error:
        if error.refusal:
            raise
        raise ProfileError(
            f"column: ({_listed(ours, typed=True)}) cannot be compared with "
            f"({_listed(theirs, typed=True)}) of {parent.name}: correct `column`, or name the "
            "parent's columns as `to_column`"
        ) from None
    return tie


def _parent_columns(entry: Reference, parent: Table) -> list[str]:
    if entry.to_column:
        return entry.to_column
    for index in parent.whole_keys:
        if index.primary:
            names = [name for name in index.columns if name]
            # Columns that have the key's own names mean those, in whatever order they are given.
            return entry.column if {*entry.column} == {*names} else names
    raise ProfileError(
        f"to_column: is required, since {parent.name} has no primary key: name the column that is "
        'referred to, as in to_column = "id"'
    )


def _link(entry: Reference, ours: Column, theirs: Column) -> Link:
    """The parent decides what is equal, as in a foreign key. That also lets its index serve."""
    link = Link(ours, theirs, Sql.concat(ours.quoted))
    compared = link.compared
    if link.converted and not ours.is_array:
        # A numeric's scale is left out, since the cast would round to it.
        compared = SQL["converted"].format(column=ours.quoted, type=theirs.type.partition("(")[0])
        compared = compared.format(where=entry.where.condition() if entry.where else "true")
    if theirs.collation and ours.collation not in (None, theirs.collation):
        compared = Sql.concat("(", compared, f" collate {theirs.collation})")
    return replace(link, compared=compared)


def _formula(tie: Tie, column: Column) -> Hook:
    expected = SQL["expected"].format(orphaned=tie.orphaned, column=column.quoted)
    return Hook.parse_condition(str(expected))


def _nullable(columns: list[Column], key: Key) -> list[Column]:
    """In (tenant_id, post_id), a tenant_id that is NOT NULL stays."""
    free = [c for c in columns if not (c.not_null or c.generated or c in key.columns)]
    if not free:
        raise ProfileError(
            f"orphans: {_listed(columns)} of {key.table.name} cannot be set to NULL, being NOT "
            'NULL, generated or in the key: set orphans = "delete" or "report"'
        )
    return free


def _listed(columns: list[Column], typed: bool = False) -> str:
    return ", ".join(f"{c.quoted} {c.type}" if typed else c.quoted for c in columns)
