"""The tables that a plan reads, how often, and on what conditions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from scanner.doctor.conditions import Comparison, comparisons, tables_in
from scanner.plan.explaining import Node

_SCANS = ("Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan")
_APPENDS = ("Append", "Merge Append")
# A join's condition can become an index's condition through these, and not through a GROUP BY.
_OPEN = (*_APPENDS, "Nested Loop", "Hash Join", "Merge Join", "Hash", "Materialize", "Sort")
_CONDITIONS = ("Filter", "Join Filter", "Hash Cond", "Merge Cond")
_SUBPLANS = ("InitPlan", "SubPlan")


class IndexCondition(NamedTuple):
    name: str  # of the index
    condition: str


@dataclass(frozen=True)
class Read:
    node: Node
    above: tuple[Node, ...]  # the nearest first
    runs: float
    reread: float  # rows of it that are kept in memory and gone through again

    @property
    def index(self) -> IndexCondition | None:
        """The index that narrows it, and that index's condition."""
        for node in (self.node, *_inputs(self.node)):
            if "Index Cond" in node:
                return IndexCondition(node["Index Name"], node["Index Cond"])
        return None

    @property
    def unbounded(self) -> bool:
        """Whether neither an index's condition nor a LIMIT cuts it short."""
        if "Index Cond" in self.node or "Recheck Cond" in self.node:
            return False
        parents = [node["Node Type"] for node in self.above if node["Node Type"] not in _APPENDS]
        return parents[:1] != ["Limit"] or "Filter" in self.node

    @property
    def comparisons(self) -> list[Comparison]:
        nodes, aliases = [self.node], {self.node["Alias"]}
        for parent in self.above:
            if parent["Node Type"] not in _OPEN or nodes[-1]["Parent Relationship"] in _SUBPLANS:
                break
            if parent["Node Type"] in _APPENDS:  # the partitions of `t` are `t_1`, `t_2`...
                aliases.add(re.sub(r"_\d+$", "", self.node["Alias"]))
            nodes.append(parent)
        texts = [node[name] for node in nodes for name in _CONDITIONS if name in node]
        if self.index:
            texts.append(self.index.condition)
        return [found for text in texts for found in comparisons(text, aliases)]


class _Step(NamedTuple):
    node: Node
    above: tuple[Node, ...]
    runs: float


def reads(top: Node) -> Iterator[Read]:
    """The counts are measured if the plan was run, and otherwise the planner's estimates."""
    steps = list(_steps(top, (), 1))
    scans = [step for step in steps if step.node["Node Type"] in _SCANS]
    reread = [0.0] * len(scans)
    for step in steps:
        if kept := _kept_by(step.node, steps):
            rows = kept.node["Actual Rows" if "Actual Rows" in kept.node else "Plan Rows"]
            sources = [
                n
                for n, scan in enumerate(scans)
                if any(node is kept.node for node in (scan.node, *scan.above))
            ]
            for n in sources:
                reread[n] += rows * max(step.runs - kept.runs, 0) / len(sources)
    return (Read(*scan, rows) for scan, rows in zip(scans, reread, strict=True))


def _steps(node: Node, above: tuple[Node, ...], runs: float) -> Iterator[_Step]:
    runs = node.get("Actual Loops", runs)
    yield _Step(node, above, runs)
    for child in node.get("Plans", []):
        yield from _steps(child, (node, *above), _runs_of(child, node, runs))


def _kept_by(node: Node, steps: list[_Step]) -> _Step | None:
    """The step whose rows this node goes through again, from memory, each time it is run."""
    if node["Node Type"] == "Materialize":
        return next(step for step in steps if step.node is _inputs(node)[0])
    if node["Node Type"] == "CTE Scan":
        name = f"CTE {node['CTE Name']}"
        return next((step for step in steps if step.node.get("Subplan Name") == name), None)
    return None


def _runs_of(child: Node, parent: Node, runs: float) -> float:
    relationship, inputs = child["Parent Relationship"], _inputs(parent)
    if relationship == "SubPlan":
        hashed = re.compile(rf"hashed {re.escape(child['Subplan Name'])}\b")
        if any(hashed.search(str(value)) for name, value in parent.items() if name != "Plans"):
            return 1
        # One in a filter is run for the rows that come in, and not only for those that pass.
        filtering = inputs[:1] if parent["Node Type"] != "Aggregate" else []
        return runs * float(max(node["Plan Rows"] for node in (parent, *filtering)))
    if parent["Node Type"] == "Nested Loop" and relationship == "Inner":
        return runs * float(inputs[0]["Plan Rows"])
    kept = relationship == "InitPlan" or parent["Node Type"] in ("Materialize", "Hash")
    return runs if not kept or _correlated(child) else 1


def _correlated(top: Node) -> bool:
    """Whether it depends on a row from outside, so that its result cannot be kept."""
    nodes = [top]
    for node in nodes:
        nodes += node.get("Plans", [])
    aliases = {node["Alias"] for node in nodes if "Alias" in node}
    texts = (node[name] for node in nodes for name in ("Filter", "Index Cond") if name in node)
    return any(tables_in(text) - aliases for text in texts)


def _inputs(node: Node) -> list[Node]:
    return [n for n in node.get("Plans", []) if n["Parent Relationship"] not in _SUBPLANS]
