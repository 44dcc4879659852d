"""The privileges that the scanner's own writes need, and those that take them back."""

from collections.abc import Iterable

from scanner.db.transaction import Transaction
from scanner.doctor.statement_needs import EVERY_COLUMN, SQL, Need
from scanner.plan import tables
from scanner.plan.declared import Declared
from scanner.plan.tables import Table


def writes(plan: Declared) -> bool:
    entry = plan.entry
    changes = bool(plan.values) or entry.missing == "insert" or entry.extra == "delete"
    return entry.action == "write" and changes


async def on_columns(
    tx: Transaction, table: Table, privilege: str, names: Iterable[str]
) -> set[Need]:
    rows = await tx.fetch(SQL["column_numbers"], table=table.oid)
    numbers = {row["attname"]: row["attnum"] for row in rows}
    return {Need(table.oid, privilege, numbers[name]) for name in names}


async def to_write(tx: Transaction, plan: Declared) -> set[Need]:
    """Beyond what its check needs."""
    entry, table = plan.entry, plan.key.table
    written = [value.column.name for value in plan.values]
    updated = [*written, *(stamp.column.name for stamp in plan.stamps)] if written else []
    read = [*updated, "ctid"]
    if table.kind == "p":
        read.append("tableoid")
    needs = {Need(table.oid, "UPDATE")}  # to lock a row, even if none is ever updated
    needs |= await on_columns(tx, table, "UPDATE", updated)
    needs |= await on_columns(tx, table, "SELECT", [*read, *(s.column.name for s in plan.stamps)])
    if entry.missing == "insert" or entry.extra == "delete":
        needs.add(Need(table.oid, "SELECT", EVERY_COLUMN))  # the journal records the whole row
    if entry.extra == "delete":
        needs.add(Need(table.oid, "DELETE"))
    if entry.missing == "insert":
        given = [*(column.name for column in (*plan.key.columns, *plan.span.columns)), *written]
        given += [stamp.column.name for stamp in plan.stamps if not stamp.reads_row]
        inserts = await on_columns(tx, table, "INSERT", given)
        numbers = [need.column for need in inserts]
        sequences = await tx.fetch(SQL["default_sequences"], table=table.oid, given=numbers)
        needs |= inserts | {Need(oid, "USAGE") for (oid,) in sequences}
    return needs


async def to_undo(tx: Transaction, plan: Declared) -> set[Need]:
    """Beyond what its writes need."""
    table, needs = plan.key.table, set()
    if plan.entry.extra == "delete":
        needs.add(Need(table.oid, "INSERT", EVERY_COLUMN))
    if plan.entry.missing == "insert":
        needs.add(Need(table.oid, "DELETE"))
        # A row that has gained children is left alone, so `undo` looks for them.
        for row in await tx.fetch(tables.SQL["cascades"], table=table.name, alias=table.alias):
            needs |= {Need(row["child_oid"], "SELECT", n) for n in row["child_columns"]}
    return needs
