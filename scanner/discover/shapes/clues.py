"""Which columns have to do with another in a few rows. It spares building every formula."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scanner.discover.sample import Sample, unit
from scanner.plan.tables import Column

_COMPARED = 600  # rows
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


def containing(
    sample: Sample, target: Column, texts: Sequence[Column], rows: Sequence[int]
) -> list[Column]:
    """The texts that hold the target's first word, in one letter case or another."""
    firsts = [re.findall("[a-z0-9]*", text.lower())[0] for text in _held(sample, target, rows)]

    def times(column: Column) -> int:
        pairs = zip(firsts, _held(sample, column, rows), strict=True)
        return sum(first in (text or "").lower() for first, text in pairs)

    return [column for column in texts if times(column)]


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


def compared(
    sample: Sample, flag: Column, numbers: Sequence[Column]
) -> list[tuple[Column, Column]]:
    """The pairs of which one is above or equal to the other where the flag is set, or is not."""
    if len(numbers) < 2:
        return []
    table = np.array([sample.values[column][:_COMPARED] for column in numbers], float)
    held = np.array(sample.values[flag][:_COMPARED], bool)
    one, other = table[:, None], table[None]
    tests = np.array([one > other, one >= other, one == other])
    shares = [tests[..., rows].sum(axis=-1) / max(rows.sum(), 1) for rows in (held, ~held)]
    going = (shares[0] - shares[1] > 0.12).any(axis=0) | (not held.any() or held.all())
    pairs = combinations(enumerate(numbers), 2)
    return [(a, b) for (i, a), (j, b) in pairs if going[i, j] or going[j, i]]


class Arithmetic:
    """Numbers that add up to the target, or multiply or divide to it. NULL counts as 0."""

    def __init__(self, sample: Sample, target: Column, rows: Sequence[int]) -> None:
        self._sample, self._rows, self._step = sample, rows, unit(target)
        (self._wanted,) = self._table([target])
        self._room = self._step / 2 + 1e-5 * abs(self._wanted) + 1e-9

    def pairs(self, numbers: Sequence[Column]) -> list[tuple[Column, Column]]:
        table, t = self._table(numbers), self._wanted
        a, b = table[:, None], table[None]
        with np.errstate(all="ignore"):
            gaps = a + b - t, a - b - t, b - a - t, a * b - t
            often = self._often(np.abs(gaps) <= self._room).any(axis=0)
        return [(numbers[i], numbers[j]) for i, j in np.argwhere(often) if i < j]

    def threes(self, numbers: Sequence[Column]) -> list[tuple[Column, ...]]:
        table, t = self._table(numbers), self._wanted
        a, b, c = table[:, None, None], table[None, :, None], table[None, None, :]
        with np.errstate(all="ignore"):
            gaps = a + b + c - t, a + b - c - t, c - a - b - t, a * b + c - t, a * b - c - t
            often = self._often(np.abs(gaps) <= self._room).any(axis=0)
        found = {tuple(sorted(three)) for three in np.argwhere(often).tolist()}
        return [(numbers[i], numbers[j], numbers[k]) for i, j, k in sorted(found) if i < j < k]

    def ratios(self, numbers: Sequence[Column]) -> list[tuple[Column, Column]]:
        table, t = self._table(numbers), self._wanted
        room = self._step or 0.051  # it may be cut, or rounded to one place
        with np.errstate(all="ignore"):
            ratios = table[:, None] / table[None]
            often = self._often(np.abs([ratios - t, 100 * ratios - t]) < room).any(axis=0)
        return [(numbers[i], numbers[j]) for i, j in np.argwhere(often) if i != j]

    def _table(self, columns: Sequence[Column]) -> NDArray[Any]:
        held = [[value or 0 for value in _held(self._sample, c, self._rows)] for c in columns]
        return np.array(held, float).reshape(len(columns), len(self._rows))

    def _often(self, fits: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(fits.mean(axis=-1) >= 1 / 3)
