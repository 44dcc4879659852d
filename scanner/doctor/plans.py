"""Asking the planner about a statement, and about a source's `where`."""

import re

from scanner.db.sql import Sql, queries
from scanner.doctor.report import Report, Severity, Trial
from scanner.plan import advice, walking
from scanner.plan.explaining import Node, nodes_of
from scanner.plan.keys import Key

SQL = queries("doctor")


async def plan(report: Report, trial: Trial, statement: Sql, **values: object) -> list[Node]:
    """Planning checks names, types, privileges and row security, and runs nothing."""
    trial.statement = SQL["explain"].format(statement=statement)
    return nodes_of(await report.tx.value(trial.statement, **values))


async def in_index_order(report: Report, trial: Trial, statement: Sql, **values: object) -> bool:
    """Whether an index gives the statement's rows in order, and no others."""
    await report.tx.script(SQL["indexes_only"])
    nodes = await plan(report, trial, statement, **values)
    sorts = ("Sort", "Incremental Sort", "Seq Scan")
    unordered = any(node["Node Type"] in sorts or "Filter" in node for node in nodes)
    return not (unordered and _reads_a_table(nodes))


async def indexable(report: Report, table: str, condition: Sql | str) -> bool:
    """Whether an index may hold the condition: it has no subquery, and nothing like now()."""
    same = SQL["unlike_index"].format(table=table, where=condition, predicate=condition)
    return await _finds_nothing(report, same)


async def check_where(report: Report, name: str, key: Key) -> None:
    assert key.where is not None
    table, where = key.table, key.where.condition()
    async with report.trying(name) as trial:
        if await in_index_order(report, trial, key.walking(walking.SQL["keys"]), size=1):
            return
        # When most rows match, the planner may pass over a partial index that is there.
        leading = {"table": table.name, "column": key.columns[0].quoted}
        for (predicate,) in await report.tx.fetch(SQL["predicates"], **leading):
            for proof in (SQL["outside_index"], SQL["unlike_index"]):
                if await _finds_nothing(report, key.walking(proof).format(predicate=predicate)):
                    return
        harm = "so one page may read the whole table. Move it into the check"
        if not await indexable(report, table.name, where):
            reason = "it has a subquery or a value that can change, which no index can match"
            report.add(Severity.WARNING, name, f"{reason}, {harm}")
            return
        create = advice.create_index(table.name, table.kind, [key.order()], where=str(where))
        report.add(
            Severity.WARNING,
            name,
            f"no index matches it, {harm}, or run:",
            *re.split(r"\r?\n", create.replace("\t", " ")),  # those would be printed as escapes
            *advice.index_caveats(table.kind),
        )


async def _finds_nothing(report: Report, statement: Sql) -> bool:
    """Whether the planner can prove that the statement has no rows."""
    async with report.tx.savepoint(setup=SQL["proving"]) as savepoint:
        savepoint.keep = False
        return not _reads_a_table(await plan(report, Trial(), statement))


def _reads_a_table(nodes: list[Node]) -> bool:
    return any("Relation Name" in node for node in nodes)
