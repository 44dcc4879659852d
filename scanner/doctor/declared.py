"""Checking a `[[derived]]` entry: its SQL, what a page of it reads, and the right to write it."""

import json
import re

from scanner.check.declared import DeclaredCheck
from scanner.check.kinds import declared_check
from scanner.check.references import ReferenceCheck
from scanner.db.sql import Sql
from scanner.delivery import writes
from scanner.delivery.statements import statements
from scanner.doctor import write_needs
from scanner.doctor.grants import grants_for
from scanner.doctor.null_keys import note_null_keys
from scanner.doctor.plans import SQL, plan
from scanner.doctor.references import check_reference
from scanner.doctor.report import Report, Severity, Trial
from scanner.doctor.scans import LARGE, PAGE_SIZE, Scanned, index_cure, scanned
from scanner.doctor.time_zones import check_time_zone
from scanner.doctor.unreached import check_group_index, check_unreached
from scanner.plan import advice, declared, walking
from scanner.plan.binding import Binding
from scanner.plan.explaining import nodes_of
from scanner.plan.groups import parent_of
from scanner.plan.ranges import Fields
from scanner.profile.sources import Derived

_NO_VALUES = {
    "profile": "",
    "unlocked": [],
    "locked": [],
    "busy": [],
    "fingerprints": [],
    "doubted": False,
    "verified": False,
}
_REWRITE = (
    "A page's range of keys cannot reach it. Have the query GROUP BY the key's own columns, with "
    "no CTE that is used twice and no window across keys; or declare the value with `columns`."
)
_REWRITE_FORMULA = (
    "No index can serve the way it is read. Have the formula compare a plain column of that table "
    "with one of its own row by =, with no OR, GROUP BY or CTE in between."
)


async def check_entry(report: Report, binding: Binding, entry: Derived) -> None:
    async with report.trying(entry.label) as trial:
        check = declared_check(await binding.lookups.declared(report.tx, entry), detailed=False)
        watermark = await check.watermark(report.tx)
        sample = json.loads(watermark) or await check.first_of_the_query(report.tx)
        warned = check_group_index(report, check) or await check_unreached(report, check)
        if warned or await _reads_by_page(report, trial, check, sample):
            # One small page shows a formula that writes, and a query that repeats its keys.
            trial.statement = None
            await check.examine(report.tx, None, watermark, PAGE_SIZE, writes.MOST_ROWS)
    if not trial.passed:
        return
    await note_null_keys(report, entry, check.key)
    await _owner_index(report, check)
    await _parent_lock(report, check)
    await _formulas_name_their_row(report, check)
    if isinstance(check, ReferenceCheck):
        await check_reference(report, check)
    await check_time_zone(report, check.comparison)
    if write_needs.writes(check.plan) and await _may_write(report, check):
        async with report.trying(entry.label) as trial:
            await report.tx.fetch(writes.setting(binding.name, entry))
            lock, write = statements(check.comparison, [], indexed=True)
            await plan(report, trial, lock, **_NO_VALUES)
            if report.installed:  # the write names the journal
                await plan(report, trial, write, **_NO_VALUES)


async def _may_write(report: Report, check: DeclaredCheck) -> bool:
    """The grants themselves are listed once, for the whole profile."""
    label, denied = check.plan.entry.label, f"permission denied for table {check.key.table.alias}"
    if await grants_for(report, await write_needs.to_write(report.tx, check.plan)):
        report.refused = True
        report.add(Severity.ERROR, label, denied)
        return False
    if await grants_for(report, await write_needs.to_undo(report.tx, check.plan)):
        report.refused = True
        report.add(Severity.NOTE, label, f"{denied} in `undo`")
    return True


async def _formulas_name_their_row(report: Report, check: DeclaredCheck) -> None:
    """In `where album_id = id`, a child's own `id` hides that of the row."""
    key = check.plan.key
    if not key.columns:
        return
    for value in check.plan.values:
        formula = value.formula
        filters = formula and re.search(r"(?i)\bselect\b.*\bwhere\b.*=", formula.text, re.DOTALL)
        if formula and filters and not await declared.reads_row(report.tx, formula):
            report.add(
                Severity.WARNING,
                f"{check.plan.entry.label}.columns.{value.column.name}",
                "it never refers to its row, so every row would get the same value",
                f"Name the row by its table, as in {key.table.alias}.{key.columns[0].quoted}.",
            )


async def _reads_by_page(
    report: Report, trial: Trial, check: DeclaredCheck, sample: Fields
) -> bool:
    statement = check.statement(check.comparison.window(sample, sample), 0)
    strictest = Sql.join(";", declared.STRICTEST_PLANNER)
    async with report.tx.savepoint(setup=strictest) as savepoint:
        savepoint.keep = False
        await report.tx.script(SQL["row_by_row"])
        nodes = await plan(report, trial, statement, most=0)
    forced = await scanned(report, nodes) if sample else {}
    harmful = [table for table in forced.values() if table.rows >= LARGE]
    if forced and not harmful:
        measured = await _scanned_by_a_page(report, trial, check, sample)
        harmful = [table for table in measured if table.name in forced and table.harmful]
    entry = check.plan.entry
    for table in harmful:
        cure = await index_cure(report, forced[table.name], by_range=bool(entry.query))
        repeated = not entry.query or table.rows < LARGE
        rewrite = _REWRITE_FORMULA if repeated else _REWRITE
        report.add(Severity.WARNING, entry.label, table.message, *cure or [rewrite])
    return not harmful


async def _scanned_by_a_page(
    report: Report, trial: Trial, check: DeclaredCheck, sample: Fields
) -> list[Scanned]:
    """The first page is run, since the planner's guess at the rows in a range can be far out."""
    keys, _ = await walking.next_keys(report.tx, check.key, PAGE_SIZE, None)
    window = check.comparison.window([], check.key.fields(keys[-1]) if keys else sample)
    trial.statement = SQL["measure"].format(statement=check.statement(window, 0))
    async with check.reading(report.tx, sample):
        nodes = nodes_of(await report.tx.value(trial.statement, most=0))
    return list((await scanned(report, nodes)).values())


async def _owner_index(report: Report, check: DeclaredCheck) -> None:
    table, owner = check.key.table, check.plan.owner
    grouping = check.plan.together.columns if check.plan.together else []
    if (
        owner
        and [owner] != grouping[:1]
        and not any(index.columns[0] == owner.name for index in table.indexes)
    ):
        report.add(
            Severity.NOTE,
            f"{check.plan.entry.label}.owner",
            "it has no index, so a look at one owner reads the whole table",
            *advice.index_lines(table.name, table.kind, [owner.quoted]),
        )


async def _parent_lock(report: Report, check: DeclaredCheck) -> None:
    group = check.plan.together
    parent = await parent_of(report.tx, group) if group and write_needs.writes(check.plan) else None
    if parent and not parent.lockable:
        report.add(
            Severity.NOTE,
            f"{check.plan.entry.label}.together",
            f"this role may not lock rows of {parent.name}, so a group's write does not "
            "wait for an application that locks them",
            f"Grant it SELECT on ({', '.join(parent.columns)}) and UPDATE on any one column there.",
        )
