"""Checking a `[[derived]]` entry: its SQL, what a page of it reads, and the right to write it."""

import json
import re

from scanner.check.declared import DeclaredCheck
from scanner.db.sql import Sql
from scanner.delivery import writes
from scanner.doctor.plans import LARGE, SQL, compared_columns, plan
from scanner.doctor.report import Report, Severity, Trial
from scanner.plan import declared
from scanner.plan.binding import Binding
from scanner.plan.explaining import Node, whole_scans
from scanner.plan.ranges import Fields
from scanner.plan.tables import read_table
from scanner.profile.sources import Derived

_PAGE_SIZE = 50
_REWRITE = (
    "A page's range of keys cannot reach it. Have the query GROUP BY the key's own columns, with "
    "no CTE that is used twice and no window across keys; or declare the value with `columns`."
)


async def check_entry(report: Report, binding: Binding, entry: Derived) -> None:
    async with report.trying(entry.label) as trial:
        check = DeclaredCheck(await binding.declared(report.tx, entry), detailed=False)
        watermark = await check.watermark(report.tx)
        sample = json.loads(watermark) or await check.first_of_the_query(report.tx)
        if await _reads_by_page(report, trial, check, sample):
            # One small page shows a formula that writes, and a query that repeats its keys.
            trial.statement = None
            await check.examine(report.tx, None, watermark, _PAGE_SIZE, writes.MOST_ROWS)
    if not trial.passed:
        return
    await _owner_index(report, check)
    await _formulas_name_their_row(report, check)
    if entry.action == "write" and await _may_write(report, check):
        async with report.trying(entry.label) as trial:
            await report.tx.fetch(writes.setting(entry))
            lock, write = writes.statements(check.comparison, [], indexed=True)
            for statement in (lock, write) if report.installed else (lock,):
                await plan(report, trial, statement, profile="", unlocked=[], fingerprints=[])


async def _may_write(report: Report, check: DeclaredCheck) -> bool:
    entry, table = check.plan.entry, check.key.table
    columns = [value.column.name for value in check.plan.values]
    columns += [stamp.column.name for stamp in check.plan.stamps]
    needed = ["UPDATE"]  # to lock a row, even if none is ever updated
    if entry.missing == "insert" or entry.extra == "delete":
        needed += ["INSERT", "DELETE"]  # `undo` does the one to take back the other
    lacking = await report.tx.value(
        SQL["lacking"], table=table.name, columns=columns, needed=needed
    )
    used = {"UPDATE": True, "INSERT": entry.missing == "insert"}
    blocking = any(used.get(name, entry.extra == "delete") for name in lacking)
    if lacking:
        report.add(
            Severity.ERROR if blocking else Severity.NOTE,
            entry.label,
            f"permission denied for table {table.alias}" + " in `undo`" * (not blocking),
            f"Run: GRANT {', '.join(lacking)} ON {table.name} TO {report.role};",
        )
    return not blocking


async def _formulas_name_their_row(report: Report, check: DeclaredCheck) -> None:
    """In `where album_id = id`, a child's own `id` hides that of the row."""
    key = check.key
    for value in check.plan.values if key.columns else []:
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
    strictest = Sql.join(";", [declared.SQL["by_index"], declared.SQL["by_probes"]])
    async with report.tx.savepoint(setup=strictest) as savepoint:
        savepoint.keep = False
        nodes = await plan(report, trial, statement, most=0)
    sound = True
    for (schema, name), node in whole_scans(nodes).items() if sample else ():
        found = await report.tx.row(SQL["size"], schema=schema, name=name)
        if found["rows"] >= LARGE:
            sound, columns = (
                False,
                _filtered_columns(node) or compared_columns(nodes, node["Alias"]),
            )
            table = await read_table(report.tx, found["name"])
            leading = {table.column(i.columns[0]).quoted for i in table.indexes if i.columns[0]}
            cure = f"Run: CREATE INDEX CONCURRENTLY ON {found['name']} ({columns});"
            report.add(
                Severity.WARNING,
                check.plan.entry.label,
                f"every page scans all of {found['name']}, about {found['rows']:,} rows",
                cure if columns and columns.split(", ")[0] not in leading else _REWRITE,
            )
    return sound


def _filtered_columns(node: Node) -> str:
    """The table's columns that a page's own bounds are put on."""
    column = rf'"?{re.escape(node["Alias"])}"?\.(\w+|"(?:[^"]|"")+")'
    text = node.get("Filter", "")
    if not re.search(r" <= ", text):
        return ""
    equal = re.findall(rf"\({column}\)?(?:::\w+)? = ", text)
    return ", ".join(dict.fromkeys([*equal, *re.findall(rf"\({column}\)?(?:::\w+)? <= ", text)]))


async def _owner_index(report: Report, check: DeclaredCheck) -> None:
    table, owner = check.key.table, check.plan.owner
    if owner and not any(index.columns[0] == owner.name for index in table.indexes):
        report.add(
            Severity.NOTE,
            f"{check.plan.entry.label}.owner",
            "it has no index, so a look at one owner reads the whole table",
            f"Run: CREATE INDEX CONCURRENTLY ON {table.name} ({owner.quoted});",
        )
