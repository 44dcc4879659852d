"""Rounds of measurements, and the figures that are made of them."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, quantiles

Contender = Callable[[], Awaitable[float]]
Series = Sequence[float]  # one value for each round
_OUT_OF_THE_RACE = 1.3


@dataclass(frozen=True)
class Figure:
    measure: str
    result: str
    goal: str = ""
    met: bool | None = None


async def rounds(
    runs: int, contenders: Mapping[str, Contender], rivals: Collection[str] = ()
) -> dict[str, list[float]]:
    """The contenders take turns, so that a slow minute on the machine falls on all of them.

    `rivals` names those that do one job in different ways. One that is far behind after the first
    round runs no more, and is left out of the result.
    """
    values = {name: [await run()] for name, run in contenders.items()}
    best = min((values[name][0] for name in rivals), default=0)
    for name in rivals:
        if values[name][0] > best * _OUT_OF_THE_RACE:
            del values[name]
    for _ in range(runs - 1):
        for name, series in values.items():
            series.append(await contenders[name]())
    return values


def fastest(times: Mapping[str, Series], rivals: Iterable[str]) -> str:
    return min((name for name in rivals if name in times), key=lambda name: median(times[name]))


def less(times: Series, start_up: float) -> list[float]:
    return [seconds - start_up for seconds in times]


def scaled(values: Series, factor: float) -> list[float]:
    return [value * factor for value in values]


def ratios(ours: Series, theirs: Series) -> list[float]:
    return [one / other for one, other in zip(ours, theirs, strict=True)]


def amount(values: Series, unit: str) -> str:
    middle = median(values)
    return f"{middle:,.0f} {unit}" if middle >= 100 else f"{middle:.3g} {unit}"


def spread(values: Series, form: str = "{:.2f}x", note: str = "") -> str:
    """Such as `**1.44x** (1.38x to 1.51x; a note)`: the median, the lowest and the highest."""
    middle, lowest, highest = map(form.format, (median(values), min(values), max(values)))
    return f"**{middle}** ({lowest} to {highest}{note and '; '}{note})"


def compared(ours: Series, theirs: Series, unit: str = "s", form: str = "{:.2f}x") -> str:
    note = f"{amount(ours, unit)} against {amount(theirs, unit)}"
    return spread(ratios(ours, theirs), form, note)


def at_most(measure: str, ours: Series, theirs: Series, goal: float, unit: str = "s") -> Figure:
    met = median(ratios(ours, theirs)) <= goal
    return Figure(measure, compared(ours, theirs, unit), f"at most {goal:g}x", met)


def p99(values: Iterable[float]) -> float:
    return quantiles(values, n=100, method="inclusive")[98]


def row(figure: Figure) -> str:
    verdict = {True: ": met", False: ": **missed**", None: ""}[figure.met]
    return f"| {figure.measure} | {figure.result} | {figure.goal}{verdict} |"
