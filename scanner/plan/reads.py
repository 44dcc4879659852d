"""Which tables, columns and functions a check reads, as its plan shows them.

A plan sees through views and inlined functions. It may name too much, which does no harm.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from scanner.db.lexer import Kind, Token, tokens
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.declared import SQL, Declared
from scanner.plan.explaining import Node, nodes_of

_LONGEST_NAME = 63


class Part(NamedTuple):
    schema: str
    table: str
    column: str | None  # None stands for which rows the table has, and * for every column


@dataclass(frozen=True)
class Reads:
    parts: list[Part]
    functions: list[str]  # by name, the built-in ones included


# An entry is planned afresh for each sweep, and the answer goes with the old plan.
_known: WeakKeyDictionary[Declared, Reads] = WeakKeyDictionary()


async def formula_reads(tx: Transaction, plan: Declared) -> Reads:
    if plan not in _known:
        # A query's result does not depend on which rows its own table has, unless it says so.
        statement = formulas_statement(plan)
        _known[plan] = await statement_reads(tx, statement, outer_rows=not plan.entry.query)
    return _known[plan]


async def sorting_plan(tx: Transaction, plan: Declared) -> list[Node]:
    """A plan of the formulas that names each order. Call it in a savepoint that is rolled back."""
    await tx.script(SQL["by_sorting"])
    return nodes_of(await tx.value(SQL["explain"].format(statement=formulas_statement(plan))))


def formulas_statement(plan: Declared) -> Sql:
    """A statement with all of an entry's own SQL in it. It is only to be explained."""
    entry = plan.entry
    hooks = [*entry.columns.values(), *entry.otherwise.values(), entry.where]
    expressions = [hook.condition() for hook in hooks if hook]
    if entry.query:
        expressions.append(SQL["query_as_a_value"].format(query=entry.query.subquery()))
    return SQL["formulas"].format(
        expressions=Sql.join(", ", expressions), table=plan.key.table.name
    )


async def statement_reads(tx: Transaction, statement: Sql, *, outer_rows: bool = True) -> Reads:
    """Without `outer_rows`, the rows of the outermost FROM are left out, and not their columns."""
    nodes = nodes_of(await tx.value(SQL["explain"].format(statement=statement)))
    tables = {n["Alias"]: (n["Schema"], n["Relation Name"]) for n in nodes if "Relation Name" in n}
    outer = set() if outer_rows else {node.get("Alias") for node in _outermost(nodes[0])}
    parts = {Part(*table, None) for alias, table in tables.items() if alias not in outer}
    functions = set()
    for expression in expressions_of(nodes[0]):
        words = words_of(expression)
        for name, mark, after in zip(words, words[1:], [*words[2:], ""], strict=False):
            if mark == "." and name in tables:
                parts.add(Part(*tables[name], after))
            elif mark == "(" and len(name) <= _LONGEST_NAME:
                functions.add(name)
    return Reads(list(parts), list(functions))


def _outermost(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("Plans", []):
        if "Subplan Name" not in child:
            yield from _outermost(child)


def expressions_of(node: Node, parent: str = "") -> Iterator[str]:
    # Such a scan lists every column, needed or not. Its parent names the ones that it uses.
    feeding = node.get("Parent Relationship") in ("Outer", "Inner")
    lists_all = feeding and "Relation Name" in node and parent not in ("Recursive Union", "SetOp")
    for key, value in node.items():
        if key == "Plans":
            for child in value:
                yield from expressions_of(child, node["Node Type"])
        elif not (key == "Output" and lists_all):
            yield from map(str, value) if isinstance(value, list) else [str(value)]


def words_of(expression: str) -> list[str]:
    return [_name_or_symbol(token) for token in tokens(expression)]


def _name_or_symbol(token: Token) -> str:
    return token.inside.replace('""', '"') if token.kind is Kind.QUOTED_NAME else token.text
