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
        if await _reads_by_page(report, trial, check, json.loads(watermark)):
            # One small page shows a formula that writes, and a query that repeats its keys.
            trial.statement = None
            await check.examine(report.tx, None, watermark, _PAGE_SIZE, writes.MOST_ROWS)
    if not trial.passed:
        return
    await _owner_index(report, check)
    if entry.action == "write":
        async with report.trying(entry.label) as trial:
            names, values = list(entry.settings), list(entry.settings.values())
            await report.tx.fetch(writes.SQL["settings"], names=names, values=values)
            for statement in writes.statements(check.comparison, [], indexed=True):
                await plan(report, trial, statement, profile="", locked=[], fingerprints=[])


async def _reads_by_page(
    report: Report, trial: Trial, check: DeclaredCheck, sample: list[str | None]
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
