"""How many rows a page has to read whatever its size, because no range of keys reaches them."""

from collections.abc import Iterator

from scanner.plan.explaining import Node, whole_scans

WORTH_KNOWING = 2000  # rows
_PRODUCING = ("Foreign Scan", "CTE Scan", "Function Scan")


def may_have_any(nodes: list[Node]) -> bool:
    """By the plan alone, which is cheaper than running it."""
    unreached = (*_PRODUCING, "WindowAgg")
    return bool(whole_scans(nodes)) or any(node["Node Type"] in unreached for node in nodes)


def read_anyway(measured: list[Node]) -> list[tuple[Node, int]]:
    """The steps of a very small page that met many rows, with their numbers, the largest first.

    Those that are run for each row are left out, since a larger page would only run them more.
    """
    found = [(node, _rows_met(node)) for node in _run_once(measured[0])]
    return sorted((pair for pair in found if pair[1] >= WORTH_KNOWING), key=lambda pair: -pair[1])


def _run_once(node: Node) -> Iterator[Node]:
    if node["Actual Loops"] == 1:
        yield node
    hashed = any("hashed SubPlan" in value for value in map(str, _own_values(node)))
    for child in node.get("Plans", []):
        if child["Parent Relationship"] != "SubPlan" or hashed:
            yield from _run_once(child)


def _own_values(node: Node) -> list[object]:
    return [value for key, value in node.items() if key != "Plans"]


def _rows_met(node: Node) -> int:
    removed = int(node.get("Rows Removed by Filter", 0))
    if node["Node Type"] in _PRODUCING or whole_scans([node]):
        return int(node["Actual Rows"]) + removed
    return removed if node["Node Type"] == "Subquery Scan" else 0
