"""A check's statement for one owner in, and the map of what to watch out."""

from collections import defaultdict
from collections.abc import Sequence

from scanner.db.lexer import Kind, tokens
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan import declared
from scanner.plan.explaining import Node, nodes_of
from scanner.plan.reads import statement_reads
from scanner.plan.tables import Column, Table, read_table
from scanner.plan.watching.routes import ANY_CHANGE, Route, WatchMap
from scanner.plan.watching.tracing import trace

SQL = queries("watch_maps")
_SWEEP = Route(column=ANY_CHANGE)


async def work_out(
    tx: Transaction, statement: Sql, own: Table, owner: Column | None, definition: str
) -> WatchMap:
    """`statement` checks the owner `ranges.SOME_OWNER`. Where it checks all, all is swept."""
    async with tx.savepoint(setup=SQL["plain_planner"]) as savepoint:
        savepoint.keep = False
        nodes = nodes_of(await tx.value(declared.SQL["explain"].format(statement=statement)))
        called = (await statement_reads(tx, statement)).functions
    tables, unseen = await _scanned(tx, nodes)
    named, words = await _named_in(tx, statement.render(defaultdict(type(None)))[0])
    loose = {row["shown"]: row["name"] for row in await tx.fetch(SQL["loose_collations"])}

    why_swept = None
    if hiding := await tx.value(SQL["hiding"], called=called, named=named):
        unseen += [f"the function {name} hides what it reads" for name in hiding]
        why_swept = f"{hiding[0]} may read any row of it"
    elif collations := words.intersection(loose.values()):
        why_swept = f"the collation {min(collations)} takes different texts as equal"
    traced = trace(nodes, tables, owner, loose) if owner and not why_swept else {}

    found: dict[str, set[Route]] = defaultdict(set)
    for alias, table in tables.items():
        found[table.name].add(traced.get(alias, _SWEEP))
    if own.kind == "p":  # with no partition yet, the plan leaves it out
        found.setdefault(own.name, {_SWEEP})
    routes = {
        table: [_SWEEP] if _SWEEP in its else sorted(its, key=repr)
        for table, its in sorted(found.items())
    }
    objects = sorted({*named, *(table.oid for table in tables.values())})
    stamp = await stamp_of(tx, objects, definition)
    return WatchMap(routes=routes, unseen=unseen, why_swept=why_swept, objects=objects, stamp=stamp)


async def stamp_of(tx: Transaction, objects: Sequence[int], definition: str) -> str:
    """While it stays the same, so does the map. It locks none of the application's tables."""
    return str(await tx.value(SQL["stamp"], objects=objects, definition=definition))


async def _scanned(tx: Transaction, nodes: Sequence[Node]) -> tuple[dict[str, Table], list[str]]:
    """The table to watch for each scan's alias, and what is wrong with those that have none."""
    scans = [n for n in nodes if "Relation Name" in n and n["Node Type"] != "ModifyTable"]
    rows = await tx.fetch(
        SQL["scanned"],
        aliases=[scan["Alias"] for scan in scans],
        schemas=[scan["Schema"] for scan in scans],
        names=[scan["Relation Name"] for scan in scans],
    )
    unseen = {f"{row['name']} is {row['unfit']}" for row in rows if row["unfit"]}
    for node in nodes:
        if node["Node Type"] == "Foreign Scan" and "Relation Name" not in node:
            unseen.add(f"{node.get('Relations', 'a table')} is read on another server")
    fit = {row["alias"]: row["name"] for row in rows if not row["unfit"]}
    tables = {name: await read_table(tx, name) for name in {*fit.values()}}
    return {alias: tables[name] for alias, name in fit.items()}, sorted(unseen)


async def _named_in(tx: Transaction, text: str) -> tuple[list[int], set[str]]:
    """The relations and functions that a text may name, or that those do, and all their words.

    A plan does not name views or inlined functions. A name too many does no harm here.
    """
    objects: list[int] = []
    words: set[str] = set()
    while new := _words_of(text) - words:
        words |= new
        rows = await tx.fetch(SQL["named"], words=list(words), known=objects)
        objects += [row["oid"] for row in rows]
        text = "\n".join(row["definition"] or "" for row in rows)
    return objects, words


def _words_of(text: str) -> set[str]:
    return {
        token.folded if token.kind is Kind.WORD else token.inside.replace('""', '"')
        for token in tokens(text)
        if token.kind in (Kind.WORD, Kind.QUOTED_NAME)
    }
