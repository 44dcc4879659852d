"""What would let a page's range reach the part of a query that each page now runs whole."""

from scanner.check.declared import DeclaredCheck
from scanner.doctor.plans import SQL
from scanner.doctor.report import Report, Severity
from scanner.plan import advice
from scanner.plan.explaining import Node
from scanner.plan.ranking import likely_group
from scanner.plan.reads import sorting_plan

_MEANWHILE = "Until then its pages are made long, so that a sweep runs it only a few times."


async def check_unreached(report: Report, check: DeclaredCheck) -> bool:
    """It says whether it has warned. A table that only lacks an index is left to other advice."""
    entry, tx = check.plan.entry, report.tx
    async with check.reading(tx):
        steps = await check.unreached(tx) if check.may_be_unreached else []
    if not steps:
        return False
    async with tx.savepoint() as savepoint:
        savepoint.keep = False
        nodes = await sorting_plan(tx, check.plan)
    kinds = {node["Node Type"]: (node, rows) for node, rows in reversed(steps)}
    if "Foreign Scan" in kinds:
        node, rows = kinds["Foreign Scan"]
        message = f"every page fetches about {rows:,} rows from another server"
        cure = await _remote_cure(report, node)
    elif cure := _local_cure(check, nodes):
        message = f"every page runs the whole query, over about {steps[0][1]:,} rows"
    else:
        return False
    report.add(Severity.WARNING, entry.label, message, *cure, _MEANWHILE)
    return True


def _local_cure(check: DeclaredCheck, nodes: list[Node]) -> list[str]:
    plan, cure = check.plan, []
    group = None if plan.together else likely_group(plan, nodes)
    if group and group != plan.key.columns[0].quoted:
        returning = " and have the query return that column" if plan.entry.query else ""
        cure.append(
            f'Add together = "{group}"{returning}: a window is narrowed only by its partition.'
        )
    if any(node["Node Type"] == "Recursive Union" for node in nodes):
        first = group or plan.span.columns[0].quoted
        cure.append(
            "No range reaches into WITH RECURSIVE. Start the recursion from one row, in a LATERAL "
            f"subquery, and take {first} from outside it: select r.id as {first}, w.* "
            "from roots r, lateral (with recursive w as (select r.id ... union all ...) "
            "select * from w) w"
        )
    return cure


async def _remote_cure(report: Report, node: Node) -> list[str]:
    cure = [
        "Look each remote row up by an indexed key, in a LATERAL subquery that ends in OFFSET 0."
    ]
    if "Relation Name" in node:
        names = {"schema": node["Schema"], "name": node["Relation Name"]}
        found = await report.tx.row(SQL["foreign"], **names)
        if found["is_postgres"] and not found["asks"]:
            option = f"{'SET' if found['has_option'] else 'ADD'} use_remote_estimate 'true'"
            cure += [
                "Or let PostgreSQL choose that, whenever it is cheaper than fetching them all.",
                f"Run: ALTER FOREIGN TABLE {found['name']} OPTIONS ({option});",
            ]
    return cure


def check_group_index(report: Report, check: DeclaredCheck) -> bool:
    """It says whether it has warned."""
    group = check.plan.together
    if not group or group.table.ordered_by([column.name for column in group.columns]):
        return False
    table, columns = group.table, [column.quoted for column in group.columns]
    report.add(
        Severity.WARNING,
        f"{check.plan.entry.label}.together",
        "it has no index, so every page and every write reads the whole table",
        *advice.index_lines(table.name, table.kind, columns),
    )
    return True
