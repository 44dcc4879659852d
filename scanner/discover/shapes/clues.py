"""Which columns have to do with another in a few rows. It spares building every formula."""

from collections.abc import Sequence
from itertools import combinations, permutations
from typing import Any

from scanner.discover.sample import Sample
from scanner.discover.shapes.fit import unit
from scanner.plan.tables import Column

_FEWEST = 3  # of about nine rows, a third of which may have drifted


def _held(sample: Sample, column: Column, rows: Sequence[int]) -> list[Any]:
    values = sample.values[column]
    return [values[n] for n in rows]


def contained(
    sample: Sample, target: Column, texts: Sequence[Column], rows: Sequence[int]
) -> list[Column]:
    """The texts that are part of the target's."""
    wholes = _held(sample, target, rows)

    def times(column: Column) -> int:
        parts = zip(_held(sample, column, rows), wholes, strict=True)
        return sum(part is None or part in whole for part, whole in parts)

    return [column for column in texts if times(column) >= _FEWEST]


def picked(
    sample: Sample, target: Column, alike: Sequence[Column], rows: Sequence[int]
) -> list[tuple[Column, Column]]:
    """The pairs of which one or the other equals the target."""
    wanted = _held(sample, target, rows)
    equal = {
        column: {n for n, value in enumerate(_held(sample, column, rows)) if value == wanted[n]}
        for column in alike
    }
    return [(a, b) for a, b in combinations(alike, 2) if len(equal[a] | equal[b]) >= _FEWEST]


class Arithmetic:
    """Numbers that add up to the target, or multiply or divide to it. NULL counts as 0."""

    def __init__(self, sample: Sample, target: Column, rows: Sequence[int]) -> None:
        self._values = {
            column: [value or 0 for value in _held(sample, column, rows)]
            for column in sample.values
        }
        self._step = unit(target)
        self._wanted = [(t, self._step / 2 + 1e-5 * abs(t) + 1e-9) for t in self._values[target]]

    def pairs(self, numbers: Sequence[Column]) -> list[tuple[Column, Column]]:
        found = []
        for one, other in combinations(numbers, 2):
            rows = zip(self._wanted, self._values[one], self._values[other], strict=True)
            hits = [
                t
                for (t, off), a, b in rows
                if abs(a + b - t) <= off or abs(abs(a - b) - abs(t)) <= off or abs(a * b - t) <= off
            ]
            if len(hits) >= _FEWEST:
                found.append((one, other))
        return found

    def threes(self, numbers: Sequence[Column]) -> list[tuple[Column, ...]]:
        """By what two of them leave for the third to make up."""
        hits: dict[tuple[int, ...], set[int]] = {}
        columns = [self._values[column] for column in numbers]
        for row, (t, off) in enumerate(self._wanted):
            held = [values[row] for values in columns]
            for (i, a), (j, b) in combinations(enumerate(held), 2):
                by_sum, by_product = abs(t - a - b), abs(t - a * b)
                for k, c in enumerate(held):
                    gaps = abs(c) - by_sum, abs(c) - by_product, c - a - b - t
                    if k != i and k != j and min(map(abs, gaps)) <= off:
                        hits.setdefault(tuple(sorted((i, j, k))), set()).add(row)
        often = sorted(three for three, rows in hits.items() if len(rows) >= _FEWEST)
        return [tuple(numbers[n] for n in three) for three in often]

    def ratios(self, numbers: Sequence[Column]) -> list[tuple[Column, Column]]:
        found, off = [], self._step or 0.051  # it may be cut, or rounded to one place
        for one, other in permutations(numbers, 2):
            rows = zip(self._wanted, self._values[one], self._values[other], strict=True)
            hits = [
                t
                for (t, _), a, b in rows
                if b and (abs(a / b - t) < off or abs(100 * a / b - t) < off)
            ]
            if len(hits) >= _FEWEST:
                found.append((one, other))
        return found
