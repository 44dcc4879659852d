"""What is worth knowing about a reference: its triggers, and the foreign key that would keep it."""

from contextlib import suppress

from scanner.check.references import ReferenceCheck
from scanner.db.failures import RECOVERABLE
from scanner.db.transaction import Transaction
from scanner.doctor.report import Report, Severity
from scanner.plan.references import SQL, PlannedReference

_ON_DELETE = {"delete": " ON DELETE CASCADE", "nullify": " ON DELETE SET NULL", "report": ""}
_SETS_SOME_NULL, _NOT_VALID_IF_PARTITIONED = 15, 18  # from these versions of PostgreSQL
_STEM = 56  # bytes, so that the whole name fits in 63


async def check_reference(report: Report, check: ReferenceCheck) -> None:
    plan, entry = check.plan, check.plan.tie.entry
    async with report.trying(entry.label):
        if entry.orphans == "delete" and entry.action == "write":
            await _delete_triggers(report, plan)
        if _is_plain(plan):
            await _foreign_key(report, check)


async def _delete_triggers(report: Report, plan: PlannedReference) -> None:
    table = plan.key.table.name
    if names := await report.tx.value(SQL["delete_triggers"], table=table):
        report.add(
            Severity.NOTE,
            f"{plan.entry.label}.orphans",
            f"a delete from {table} sets off the {', the '.join(names)}, and the journal does not "
            "record what that changes",
            "`undo` inserts the orphan again, and nothing else. If other rows go with it, have "
            'the trigger stand aside when scanner.repairing is on, or set orphans = "report".',
        )


def _is_plain(plan: PlannedReference) -> bool:
    """Whether a foreign key could say the same."""
    tie = plan.tie
    if tie.entry.where or tie.entry.to_where or plan.remote:
        return False
    if not {plan.key.table.kind, tie.parent.kind} <= {"r", "p"}:
        return False
    if any(link.converted and link.ours.category != link.theirs.category for link in tie.links):
        return False
    theirs = {link.theirs.name for link in tie.links}
    return any({*index.columns} == theirs for index in tie.parent.whole_keys)


async def _foreign_key(report: Report, check: ReferenceCheck) -> None:
    plan, tx = check.plan, report.tx
    table, tie, ours = plan.key.table, plan.tie, [link.ours.name for link in plan.tie.links]
    found = await tx.fetch(SQL["foreign_key"], table=table.oid, parent=tie.parent.oid, columns=ours)
    if found and found[0]["validated"]:
        message = f"the foreign key {found[0]['name']} already keeps orphans out"
        report.add(Severity.NOTE, plan.entry.label, message)
        return
    if (orphans := await _has_orphans(report, check)) is True:
        return
    if found:
        lines = [f"Run: ALTER TABLE {table.name} VALIDATE CONSTRAINT {found[0]['name']};"]
    else:
        lines = await _new_foreign_key(tx, plan)
    state = "once it has no orphans," if orphans is None else "it has no orphans, and"
    report.add(Severity.NOTE, plan.entry.label, f"{state} a foreign key would keep it so", *lines)


async def _new_foreign_key(tx: Transaction, plan: PlannedReference) -> list[str]:
    table, ours = plan.key.table, [link.ours.name for link in plan.tie.links]
    stem = "_".join([plan.entry.bare_table, *ours]).encode()[:_STEM].decode(errors="ignore")
    name = await tx.value(SQL["free_name"], table=table.oid, stem=stem)
    version = await tx.value(SQL["version"])
    adding = _adding(plan, name, version)
    lines = [
        f"Run: {adding} NOT VALID;",
        f"Then: ALTER TABLE {table.name} VALIDATE CONSTRAINT {name};",
    ]
    if table.kind == "p" and version < _NOT_VALID_IF_PARTITIONED:
        lines = [f"Run: {adding};", "Writes wait for that: a partitioned table has no NOT VALID."]
    refused = "a child that comes before its parent"
    if " ON DELETE " not in adding:
        refused += ", and the delete of a parent that has children"
    return [*lines, f"PostgreSQL will then refuse {refused}."]


def _adding(plan: PlannedReference, name: str, version: int) -> str:
    tie = plan.tie
    ours = ", ".join(link.ours.quoted for link in tie.links)
    theirs = ", ".join(link.theirs.quoted for link in tie.links)
    on_delete = _ON_DELETE[tie.entry.orphans]
    if 0 < len(plan.values) < len(tie.links):
        some = ", ".join(value.column.quoted for value in plan.values)
        on_delete = f"{on_delete} ({some})" if version >= _SETS_SOME_NULL else ""
    return (
        f"ALTER TABLE {plan.key.table.name} ADD CONSTRAINT {name} FOREIGN KEY ({ours}) "
        f"REFERENCES {tie.parent.name} ({theirs}){on_delete}"
    )


async def _has_orphans(report: Report, check: ReferenceCheck) -> bool | None:
    """None if the tables are too large to tell in a moment."""
    comparison = check.comparison
    statement = SQL["any_orphan"].format(compared=comparison.compared())
    statement = comparison.fill(statement, comparison.window([], []))
    with suppress(*RECOVERABLE):
        async with report.tx.savepoint(setup=SQL["briefly"]) as savepoint:
            savepoint.keep = False
            return bool(await report.tx.value(statement))
    return None
