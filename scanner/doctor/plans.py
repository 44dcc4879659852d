"""Reading query plans for work that grows with a table instead of with a page."""

import re

from scanner.check.hand_written import HandWrittenCheck
from scanner.db.sql import Sql, queries
from scanner.doctor.report import Report, Severity, Trial
from scanner.plan import walking
from scanner.plan.explaining import Node, nodes_of, whole_scans
from scanner.plan.keys import Key

SQL = queries("doctor")

LARGE = 10_000  # rows, for a scan that no index could replace
_HUGE = 200_000  # rows, for one that the planner merely prefers
_CONDITIONS = ("Filter", "Join Filter", "Hash Cond", "Merge Cond")
_NAME = r'(\w+|"(?:[^"]|"")+")'


async def plan(report: Report, trial: Trial, statement: Sql, **values: object) -> list[Node]:
    """Planning checks names, types, privileges and row security, and runs nothing."""
    trial.statement = SQL["explain"].format(statement=statement)
    return nodes_of(await report.tx.value(trial.statement, **values))


async def in_index_order(report: Report, trial: Trial, statement: Sql, **values: object) -> bool:
    """Whether an index gives the statement's rows in order, and no others."""
    await report.tx.script(SQL["indexes_only"])
    nodes = await plan(report, trial, statement, **values)
    sorts = ("Sort", "Incremental Sort", "Seq Scan")
    return not any(node["Node Type"] in sorts or "Filter" in node for node in nodes)


async def check_where(report: Report, name: str, key: Key) -> None:
    assert key.where is not None
    async with report.trying(name) as trial:
        if await in_index_order(report, trial, key.walking(walking.SQL["keys"]), size=1):
            return
        # When most rows match, the planner may pass over a partial index that is there.
        await report.tx.script("set local constraint_exclusion = on")
        leading = {"table": key.table.name, "column": key.columns[0].quoted}
        for (predicate,) in await report.tx.fetch(SQL["predicates"], **leading):
            outside = key.walking(SQL["outside_index"]).format(predicate=predicate)
            if not any("Relation Name" in node for node in await plan(report, trial, outside)):
                return
        columns = ", ".join(column.quoted for column in key.columns)
        create = f"CREATE INDEX CONCURRENTLY ON {key.table.name} ({columns})"
        report.add(
            Severity.WARNING,
            name,
            "no index matches it, so one page may read the whole table. Move it into the check, "
            "or run:",
            *f"{create} WHERE {key.where.condition()};".split("\n"),
        )


async def check_scans(report: Report, name: str, check: HandWrittenCheck, size: int) -> None:
    async with report.trying(name) as trial:
        watermark = await walking.greatest_key(report.tx, check.key)
        if watermark is None:
            return  # an empty table has no page to plan
        statement = check.statement(None, watermark)
        values = {"size": size, "most": 1}
        chosen = await plan(report, trial, statement, **values)
        await report.tx.script(SQL["indexes_only"])
        forced = await plan(report, trial, statement, **values)
        unavoidable = whole_scans(forced)
        for table, node in whole_scans(chosen).items():
            found = await report.tx.row(SQL["size"], schema=table[0], name=table[1])
            if found["rows"] < (LARGE if table in unavoidable else _HUGE):
                continue
            cure = "Rewrite it to look rows up from `page`, as with NOT EXISTS or LATERAL."
            if table not in unavoidable:
                cure = f"Run ANALYZE {found['name']}. If this stays, end a subquery in OFFSET 0."
            elif columns := compared_columns(chosen, node["Alias"]):
                cure = f"Run: CREATE INDEX CONCURRENTLY ON {found['name']} ({columns});"
            message = f"every page scans all of {found['name']}, about {found['rows']:,} rows"
            report.add(Severity.WARNING, name, message, cure)


def compared_columns(nodes: list[Node], alias: str) -> str:
    """The table's columns that the plan compares for equality with another table's."""
    ours, theirs = rf'"?{re.escape(alias)}"?\.{_NAME}', r'(?:\w+|"[^"]+")\.'
    pattern = rf"\({ours} = {theirs}|{theirs}(?:\w+|\"[^\"]+\") = {ours}\)"
    text = " ".join(node.get(condition, "") for node in nodes for condition in _CONDITIONS)
    return ", ".join(dict.fromkeys(left or right for left, right in re.findall(pattern, text)))
