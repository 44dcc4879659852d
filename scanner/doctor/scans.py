"""Judging the whole tables that a page reads, and finding the index that would spare it that."""

import re
from dataclasses import dataclass, field

from scanner.check.hand_written import HandWrittenCheck
from scanner.doctor.conditions import Comparison, column_of, mentions
from scanner.doctor.plans import SQL, indexable, plan
from scanner.doctor.reads import Read, reads
from scanner.doctor.report import Report, Severity
from scanner.plan import advice, walking
from scanner.plan.explaining import Node

PAGE_SIZE = 50
LARGE = 10_000  # rows, for a scan that no index could replace
_REPEATED = 1000 * PAGE_SIZE  # rows in all, for such a scan that a page makes again and again
_HUGE = 200_000  # rows, for one that the planner merely prefers
_ENTRY_COST = 0.005  # the planner's default, for each entry of an index that it passes


@dataclass
class Scanned:
    """A table that a plan reads whole. Partitions count as the table that they belong to."""

    name: str
    kind: str
    analysed: bool = True
    work: float = 0  # the rows read for one page
    parts: dict[str, int] = field(default_factory=dict)  # each one's rows
    reads: list[Read] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(self.parts.values())

    @property
    def harmful(self) -> bool:
        return self.rows >= LARGE or self.work >= _REPEATED

    @property
    def message(self) -> str:
        message = f"every page scans all of {self.name}, about {self.rows:,} rows"
        if self.rows < LARGE:
            message += f", over and over: about {self.work:,.0f} for a page of {PAGE_SIZE}"
        return message


async def scanned(report: Report, nodes: list[Node]) -> dict[str, Scanned]:
    tables: dict[str, Scanned] = {}
    for read in reads(nodes[0]):
        schema, name, index = read.node["Schema"], read.node["Relation Name"], read.index
        if not (read.unbounded or index):
            continue
        index_name = index.name if index else None
        found = await report.tx.row(SQL["size"], schema=schema, name=name, index=index_name)
        # A condition on an index's later columns alone is tested on all of its entries.
        if index and (
            not found["leading"]
            or mentions(index.condition, found["leading"])
            or read.node["Total Cost"] < found["rows"] * _ENTRY_COST
        ):
            continue
        table = tables.setdefault(found["name"], Scanned(found["name"], found["kind"]))
        if found["rows"] and not found["analysed"]:
            table.analysed = False
        table.work += found["rows"] * read.runs + read.reread
        table.parts[f"{schema}.{name}"] = found["rows"]
        table.reads.append(read)
    return tables


async def check_scans(report: Report, name: str, check: HandWrittenCheck) -> None:
    async with report.trying(name) as trial:
        watermark = await walking.greatest_key(report.tx, check.key)
        if watermark is None:
            return  # an empty table has no page to plan
        statement = check.statement(None, watermark)
        values = {"size": PAGE_SIZE, "most": 1}
        chosen = await scanned(report, await plan(report, trial, statement, **values))
        await report.tx.script(SQL["indexes_only"])
        await report.tx.script(SQL["row_by_row"])
        forced = await scanned(report, await plan(report, trial, statement, **values))
        for table in chosen.values():
            if table.name in forced and table.harmful:
                cure = await index_cure(report, forced[table.name], by_range=False)
                report.add(Severity.WARNING, name, table.message, *cure or _rewrite(check, table))
            elif table.rows >= _HUGE:
                first = "" if table.analysed else "It has no statistics, so analyse it first. "
                report.add(
                    Severity.WARNING,
                    name,
                    table.message,
                    f"{first}The planner passes over an index that could serve: look the rows up "
                    "in a subquery that names a column of `page` and ends in OFFSET 0.",
                )


def _rewrite(check: HandWrittenCheck, table: Scanned) -> list[str]:
    cure = (
        f"No index can serve the way it is read. Compare a plain column of {table.name} with one "
        "of `page` by =, with no OR, GROUP BY or CTE in between"
    )
    has_them = re.search(r"(?i)\b(lateral|exists)\b", check.hook.text)
    return [cure + ("." if has_them else ", as with NOT EXISTS or LATERAL.")]


async def index_cure(report: Report, table: Scanned, *, by_range: bool) -> list[str]:
    """An index for each way that the table is read, or nothing if no index would do.

    With `by_range`, the plan is of a window that starts and ends at the same key.
    """
    indexes: list[list[str]] = []
    for read in table.reads:
        compared = read.comparisons
        columns = []
        for expression in (_bounded(compared) if by_range else []) or _joined(compared):
            if column := await _index_column(report, table, expression):
                columns.append(column)
        led = {"table": table.name, "column": columns[0] if columns else ""}
        if not columns or await report.tx.value(SQL["leads_an_index"], **led):
            return []
        indexes += [columns] if columns not in indexes else []
    lines = [f"Run: {advice.create_index(table.name, table.kind, names)}" for names in indexes]
    return [*lines, *advice.index_caveats(table.kind)]


def _joined(compared: list[Comparison]) -> list[str]:
    """What is compared with another table's row: for equality, or else as a closed range."""
    joined = [c for c in compared if not c.constant]
    equal = [c.ours for c in joined if c.operator == "="]
    above = {c.ours for c in joined if c.operator[0] == ">"}
    ranged = [c.ours for c in joined if c.operator[0] == "<" and c.ours in above]
    return list(dict.fromkeys(equal or ranged[:1]))


def _bounded(compared: list[Comparison]) -> list[str]:
    """What the window's own bounds are put on."""
    fixed = [c for c in compared if c.constant]
    starts = {(c.ours, c.theirs) for c in fixed if c.operator[0] == ">"}
    ranged = [c.ours for c in fixed if c.operator == "<=" and (c.ours, c.theirs) in starts]
    equal = [c.ours for c in fixed if c.operator == "="]
    return list(dict.fromkeys([*equal, *ranged])) if ranged else []


async def _index_column(report: Report, table: Scanned, expression: str) -> str | None:
    if found := column_of(expression):
        name, as_text = found
        if not as_text or await report.tx.value(SQL["is_text"], table=table.name, column=name):
            return name
    test = f"({expression}) is null"
    return f"({expression})" if await indexable(report, table.name, test) else None
