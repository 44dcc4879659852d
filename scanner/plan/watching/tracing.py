"""Tracing each scan in the plan of one owner's check back to that owner.

A scan is traced when only its rows with certain values in one column can affect the result: the
owner itself, or the values that a scan which is traced already has in one of its columns. The plan
is walked again and again, and each walk settles the scans with the shortest routes.

Three things travel through the plan, each a column with the way from its values to owners:

- `given` goes down: the columns of outer rows, which a subquery or a lateral join may refer to.
- `wanted` goes down: only rows with such a value in this column matter to the node above.
- What a node returns goes up: its rows that matter have only such values in this column.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from scanner.plan.explaining import Node
from scanner.plan.tables import Column, Table
from scanner.plan.watching.conditions import (
    OWNER,
    Link,
    Operand,
    Ref,
    aliases_in,
    column_in,
    links_in,
    unnested_in,
)
from scanner.plan.watching.routes import Hop, Route

_INTEGERS, _TEXTS = {"smallint", "integer", "bigint"}, {"text", "character varying"}
_JOINS = {"Nested Loop", "Hash Join", "Merge Join"}
# Each row that these give comes from one row below them, whatever the other rows are.
_ROW_BY_ROW = {"Sort", "Incremental Sort", "Hash", "Materialize", "Memoize", "Result", "ProjectSet"}
# These give values from below, but which ones depends on the other rows. Any node that is not
# named here may give others: EXPLAIN calls a column of a UNION after that of its first branch.
_CHOOSING = {"Aggregate", "Group", "Limit", "Unique", "WindowAgg"}
# The sides of each kind of join whose rows do not matter unless they match.
_MUST_MATCH = {
    "Inner": ("Outer", "Inner"),
    "Semi": ("Outer", "Inner"),
    "Right Semi": ("Outer", "Inner"),
    "Left": ("Inner",),
    "Anti": ("Inner",),
    "Right": ("Outer",),
    "Right Anti": ("Outer",),
}


class _Way(NamedTuple):
    """From some values to owners."""

    hops: tuple[Hop, ...] = ()
    broad: int = 0  # how many of its equalities are on no key, and so may match many rows

    @property
    def cost(self) -> tuple[int, int]:
        return len(self.hops), self.broad


_Ways = dict[Ref, _Way]


def trace(
    nodes: Sequence[Node],
    tables: Mapping[str, Table],
    owner: Column,
    loose_collations: Collection[str],
) -> dict[str, Route]:
    """The route of each scan that has one, by its alias. `tables` are those that can be watched."""
    tracer = _Tracer(nodes, tables, owner, loose_collations)
    while tracer.settle_nearest(nodes[0]):
        pass
    return {
        alias: Route(column=column, hops=way.hops) for alias, (column, way) in tracer.traced.items()
    }


class _Tracer:
    def __init__(
        self,
        nodes: Sequence[Node],
        tables: Mapping[str, Table],
        owner: Column,
        loose_collations: Collection[str],
    ) -> None:
        self.traced: dict[str, tuple[str, _Way]] = {}
        self._offers: dict[str, list[tuple[str, _Way]]] = {}
        self._tables, self._loose = dict(tables), loose_collations
        self._parents = _parents_of_partitions(nodes, tables)
        self._tables |= {parent: tables[child] for child, parent in self._parents.items()}
        self._columns = {OWNER: owner} | {
            Ref(alias, name): column
            for alias, table in self._tables.items()
            for name, column in table.columns.items()
        }
        self._elements: dict[str, Link] = {}  # of each unnest, by its alias
        self._unnested: _Ways = {}
        self._inner_sides: dict[int, _Ways] = {}  # of each join, by the node's id
        self._learned = False  # something in this walk, which only the next can use
        for node in nodes:
            self._note_unnest(node)

    def settle_nearest(self, root: Node) -> bool:
        self._offers, self._learned = defaultdict(list), False
        self._visit(root, {OWNER: _Way()}, {})
        if self._learned:
            return True
        nearest = min((way.cost for its in self._offers.values() for _, way in its), default=None)
        for alias, offers in self._offers.items():
            if best := [offer for offer in offers if offer[1].cost == nearest]:
                self.traced[alias] = min(best, key=repr)
        return nearest is not None

    def _visit(self, node: Node, given: _Ways, wanted: _Ways) -> _Ways:
        kind, below = node["Node Type"], _inputs(node)
        wanted = _merged(wanted, self._across(links_in(node.get("Filter", "")), given))
        if kind in _JOINS:
            known = self._join(node, given, wanted)
        elif node.get("Alias") in self._elements:
            known = self._unnest(self._elements[node["Alias"]], given, wanted)
        elif node.get("Alias") in self._tables:
            known = self._scan(node["Alias"], wanted)
        elif kind == "Append" and below and below[0].get("Alias") in self._parents:
            known = self._partitions(below, given, wanted)
        else:
            if kind not in _ROW_BY_ROW:
                keys = [] if "Grouping Sets" in node else node.get("Group Key", [])
                wanted = {ref: wanted[ref] for ref in map(column_in, keys) if ref in wanted}
            known = _merged(*(self._visit(child, given, wanted) for child in below))
            if kind not in _ROW_BY_ROW | _CHOOSING:
                known = {}
        for child in node.get("Plans", []):
            if "Subplan Name" in child:
                self._visit(child, given | known, {})
        return known

    def _scan(self, alias: str, wanted: _Ways) -> _Ways:
        if alias not in self.traced:
            offers = [(ref.column, way) for ref, way in wanted.items() if ref.alias == alias]
            self._offers[alias] += offers
            return {}
        (column, way), table = self.traced[alias], self._tables[alias]
        known = {
            Ref(alias, name): way._replace(
                hops=(Hop(table=table.name, by=name, to=column), *way.hops)
            )
            for name in table.columns
        }
        if not table.columns[column].is_array:  # an array has other elements too
            known[Ref(alias, column)] = way
        return known

    def _join(self, node: Node, given: _Ways, wanted: _Ways) -> _Ways:
        outer, inner = _inputs(node)
        conditions = (node.get(key, "") for key in ("Join Filter", "Hash Cond", "Merge Cond"))
        links = [link for condition in conditions for link in links_in(condition)]
        links += self._unnests_in(inner)
        must_match = _MUST_MATCH.get(node["Join Type"], ())

        # What the last walk learned of the inner side, since the outer has to be visited first.
        across = self._across(links, given | self._inner_sides.get(id(node), {}))
        of_outer = self._visit(
            outer, given, _merged(wanted, across) if "Outer" in must_match else wanted
        )
        across = self._across(links, given | of_outer)
        of_inner = self._visit(
            inner, given | of_outer, _merged(wanted, across) if "Inner" in must_match else wanted
        )
        self._learned |= self._inner_sides.get(id(node), {}).keys() != of_inner.keys()
        self._inner_sides[id(node)] = of_inner
        return of_outer | of_inner

    def _partitions(self, scans: Sequence[Node], given: _Ways, wanted: _Ways) -> _Ways:
        parent, each = self._parents[scans[0]["Alias"]], []
        for scan in scans:
            its = {Ref(scan["Alias"], r.column): w for r, w in wanted.items() if r.alias == parent}
            known = self._visit(scan, given, its)
            each.append({Ref(parent, ref.column): way for ref, way in known.items()})
        return each[0] if all(known == each[0] for known in each) else {}

    def _note_unnest(self, node: Node) -> None:
        array, output = unnested_in(node.get("Function Call", "")), node.get("Output", [])
        element = column_in(output[0]) if output else None
        if array and element and array.ref in self._columns and not array.listed:
            self._columns[element] = self._columns[array.ref]
            self._elements[node["Alias"]] = Link(Operand(element), array)

    def _unnest(self, link: Link, given: _Ways, wanted: _Ways) -> _Ways:
        element = link.left.ref
        if way := _merged(wanted, self._across([link], given)).get(element):
            self._unnested.setdefault(element, way)
        return {element: self._unnested[element]} if element in self._unnested else {}

    def _unnests_in(self, node: Node) -> Iterator[Link]:
        """What ties each row of a lateral unnest to the row that its array is from."""
        if node.get("Alias") in self._elements:
            yield self._elements[node["Alias"]]
        elif node.get("Join Type") == "Inner":
            for child in _inputs(node):
                yield from self._unnests_in(child)

    def _across(self, links: Sequence[Link], known: _Ways) -> _Ways:
        """The columns that these links tie to known ones."""
        found = []
        for link in filter(self._is_exact, links):
            ends = link.left.ref, link.right.ref
            broad = not any(map(self._ends_a_key, ends))
            for near, far in (ends, ends[::-1]):
                if way := known.get(near):
                    found.append({far: way._replace(broad=way.broad + broad)})
        return _merged(*found)

    def _is_exact(self, link: Link) -> bool:
        """Whether one side's value, written as text and read as the other's type, equals that."""
        for operand in (link.left, link.right):
            if not (column := self._columns.get(operand.ref)):
                return False
            is_array = column.is_array and operand.ref.alias not in self._elements
            if is_array and (link.whole or operand.listed or operand.ref == OWNER):
                return False
        kinds = self._kind(link.left), self._kind(link.right)
        return kinds[0] is not None and kinds[0] == kinds[1]

    def _kind(self, operand: Operand) -> str | None:
        """What it is compared as, or None if a cast may give two values the same result."""
        column = self._columns[operand.ref]
        kind = _kind_of(column.type.removesuffix("[]"))
        for cast in () if operand.ref == OWNER else map(_kind_of, operand.casts):
            if cast != kind and not (cast == "text" and kind in ("integer", "uuid")):
                return None
            if "(" in cast:
                return None
            kind = cast
        return f"{kind} {column.collation}" if column.collation in self._loose else kind

    def _ends_a_key(self, ref: Ref) -> bool:
        table = self._tables.get(ref.alias)
        return not table or any(index.columns[-1] == ref.column for index in table.whole_keys)


def _kind_of(type_name: str) -> str:
    return "integer" if type_name in _INTEGERS else "text" if type_name in _TEXTS else type_name


def _inputs(node: Node) -> list[Node]:
    return [child for child in node.get("Plans", []) if "Subplan Name" not in child]


def _merged(*several: _Ways) -> _Ways:
    merged: _Ways = {}
    for ways in several:
        for ref, way in ways.items():
            if ref not in merged or (way.cost, repr(way)) < (merged[ref].cost, repr(merged[ref])):
                merged[ref] = way
    return merged


def _parents_of_partitions(nodes: Sequence[Node], tables: Mapping[str, Table]) -> dict[str, str]:
    """The alias of each partition's table, which no node has, where there is no doubt of it.

    EXPLAIN calls a partitioned table `posts` in the nodes above, and its scans `posts_1` and so on.
    """

    def stem(alias: str) -> str:
        return re.sub(r"(_\d+)+$", "", alias)

    expressions = (
        expression
        for node in nodes
        for key in ("Output", "Filter", "Join Filter", "Hash Cond", "Merge Cond", "Function Call")
        for expression in (node[key] if isinstance(node.get(key), list) else [node.get(key, "")])
    )
    unclaimed = {alias for expression in expressions for alias in aliases_in(expression)}
    unclaimed -= {node.get("Alias") for node in nodes}
    appends = [_inputs(node) for node in nodes if node["Node Type"] in ("Append", "Merge Append")]
    parents: dict[str, str] = {}
    for parent in unclaimed:
        alike = [s for s in appends if any(stem(n.get("Alias", "")) == stem(parent) for n in s)]
        if len(alike) != 1 or sum(stem(alias) == stem(parent) for alias in unclaimed) > 1:
            continue
        (scans,) = alike
        aliases = [scan.get("Alias", "") for scan in scans]
        if (
            all(alias in tables and tables[alias].kind == "p" for alias in aliases)
            and len({tables[alias].oid for alias in aliases}) == 1
            and len({(scan["Schema"], scan["Relation Name"]) for scan in scans}) == len(scans)
        ):
            parents |= dict.fromkeys(aliases, parent)
    return parents
