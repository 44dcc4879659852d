"""Refusing a formula that ranks rows by a column that it writes, unless they go together.

Writing some of a list's new positions changes the order that the rest are computed from. So the
list ends up with no gaps, and in another order.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from scanner.db.failures import RECOVERABLE
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.declared import Declared
from scanner.plan.explaining import Node, window_orders
from scanner.plan.reads import expressions_of, formula_reads, sorting_plan, words_of

_COMPUTED = ("CTE Scan", "Subquery Scan", "Function Scan")
_OF_OTHER_OPERATORS = {*"<>-@#&|"}  # the lexer gives each symbol by itself


async def require_whole_groups(tx: Transaction, plan: Declared) -> None:
    if plan.entry.action != "write" or not plan.values:
        return
    nodes: list[Node] = []
    with suppress(*RECOVERABLE):  # its first page meets the same error, and writes nothing
        async with tx.savepoint() as savepoint:
            savepoint.keep = False
            if written := await _read_and_written(tx, plan):
                nodes = await sorting_plan(tx, plan)
    if nodes and plan.together:
        _require_same_partitions(plan, nodes, written)
    elif nodes and (column := next(_ranked_by(plan, nodes, written), None)):
        raise ProfileError(_advice(plan, nodes, column))


async def _read_and_written(tx: Transaction, plan: Declared) -> set[str]:
    """A plan names a partitioned table's partitions, so there the column's name has to do."""
    table, parts = plan.key.table, (await formula_reads(tx, plan)).parts
    read = {p.column for p in parts if table.kind == "p" or p.table == plan.entry.bare_table}
    return {value.column.name for value in plan.values if read & {value.column.name, "*"}}


def _ranked_by(plan: Declared, nodes: list[Node], written: set[str]) -> Iterator[str]:
    computed = {node["Alias"] for node in nodes if node["Node Type"] in _COMPUTED}
    for order in window_orders(nodes):
        words = {word for key in order for word in words_of(key)}
        # What a CTE has made of the column can no longer be told from its other columns.
        yield from sorted(written if words & computed else words & written)
    own = {n["Alias"] for n in nodes if n.get("Relation Name") == plan.entry.bare_table}
    for expression in expressions_of(nodes[0]):
        yield from _compared_or_sorted(words_of(expression), own, written)


def _compared_or_sorted(
    words: list[str], aliases: Collection[str], written: Collection[str]
) -> Iterator[str]:
    """Columns that stand on both sides of < or >, or in an aggregate's ORDER BY."""
    levels: list[list[str]] = [[]]  # for each open bracket: the columns and marks within it
    for n, word in enumerate(words):
        level = levels[-1]
        if word == "(":
            levels.append([])
        elif word == ")" and levels[1:]:
            inner = levels.pop()
            levels[-1] += [each for each in inner if each in written]
        elif word in ("<", ">") and not {words[n - 1], *words[n + 1 : n + 2]} & _OF_OTHER_OPERATORS:
            level.append("<")
        elif word == "ORDER":
            level.append(word)
        elif word in written and words[n - 1] == "." and words[n - 2] in aliases:
            compared = "<" in level and word in level[: level.index("<")]
            if compared or "ORDER" in level:
                yield word
            level.append(word)


def _require_same_partitions(plan: Declared, nodes: list[Node], written: set[str]) -> None:
    """Only a window over the table's own plain columns is judged, since it leaves no doubt."""
    own = {n["Alias"] for n in nodes if n.get("Relation Name") == plan.entry.bare_table}
    fixed = {word for node in nodes for word in words_of(node.get("Filter", ""))}
    for order in window_orders(nodes):
        keys = [words_of(key) for key in order]
        names = {key[2] for key in keys if key[1:2] == ["."]}
        absent = [c.quoted for c in plan.span.columns if c.name not in names | fixed]
        if absent and names & written and all(key[0] in own for key in keys):
            raise ProfileError(
                f"together: the formula ranks rows across groups: PARTITION BY {absent[0]} too, "
                "or name in `together` only what it is partitioned by"
            )


def _advice(plan: Declared, nodes: list[Node], column: str) -> str:
    group = likely_group(plan, nodes)
    returning = ", and have the query return that column" if plan.entry.query else ""
    return (
        f"it ranks rows by {column}, which it also writes, so writing only some of them would "
        f'reorder the rest: add together = "{group or "list_id"}"'
        f"{'' if group else ' with the column that the rows of one list share'}{returning}"
    )


def likely_group(plan: Declared, nodes: list[Node]) -> str | None:
    """The table's column that a window of these nodes is first sorted by, if it is not the key."""
    others = {c.name: c.quoted for c in plan.key.table.columns.values()}
    for column in (*plan.key.columns[-1:], *(value.column for value in plan.values)):
        del others[column.name]
    for order in window_orders(nodes):
        if order[1:] and (name := words_of(order[0])[-1]) in others:
            return others[name].replace('"', '\\"')
    return None
