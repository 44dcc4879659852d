"""Reading PostgreSQL's query plans."""

import json
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]


def nodes_of(explained: str) -> list[Node]:
    """Every node of what EXPLAIN (FORMAT JSON) gave."""

    def below(node: Node) -> Iterator[Node]:
        yield node
        for child in node.get("Plans", []):
            yield from below(child)

    return list(below(json.loads(explained)[0]["Plan"]))


def whole_scans(nodes: list[Node]) -> dict[tuple[str, str], Node]:
    """The nodes that read all of a table, by its schema and name. It needs a VERBOSE plan."""
    return {
        (node["Schema"], node["Relation Name"]): node
        for node in nodes
        if node["Node Type"] in ("Seq Scan", "Index Scan", "Index Only Scan")
        and "Index Cond" not in node
    }


def window_orders(nodes: list[Node]) -> list[list[str]]:
    """What the rows of each window function are sorted by, with its partition first."""
    windows = (node for node in nodes if node["Node Type"] == "WindowAgg")
    return [child["Sort Key"] for node in windows for child in node["Plans"] if "Sort Key" in child]
