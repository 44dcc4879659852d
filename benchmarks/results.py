"""Figures, and the table that shows them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Figure:
    measure: str
    result: str
    goal: str = ""
    met: bool | None = None


def at_most(measure: str, ours: float, theirs: float, goal: float, unit: str = "s") -> Figure:
    result = f"**{ours / theirs:.2f}x** ({ours:.3g} {unit} against {theirs:.3g} {unit})"
    return Figure(measure, result, f"at most {goal:g}x", ours / theirs <= goal)


async def medians(
    runs: int, contenders: Mapping[str, Callable[[], Awaitable[float]]]
) -> dict[str, float]:
    """The contenders take turns, so that a slow minute on the machine falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            times[name].append(await run())
    return {name: median(values) for name, values in times.items()}


def p99(values: Iterable[float]) -> float:
    return quantiles(values, n=100, method="inclusive")[98]


def row(figure: Figure) -> str:
    verdict = {True: ": met", False: ": **missed**", None: ""}[figure.met]
    return f"| {figure.measure} | {figure.result} | {figure.goal}{verdict} |"
