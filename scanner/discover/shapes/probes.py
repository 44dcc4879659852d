"""Trying formulas over a row's own columns on a few rows in memory, to spare PostgreSQL most."""

import operator
from collections.abc import Sequence
from typing import Any

from scanner.discover.sample import LONGEST_TEXT, Sample
from scanner.discover.shapes.expression import UNKNOWN, Expression, Family
from scanner.discover.shapes.expressions import expressions
from scanner.discover.shapes.fit import FEWEST_TELLING, sameness
from scanner.discover.shapes.subject import Subject
from scanner.plan.tables import Column

_FIRST_PROBES, _PROBES, _PROBES_OF_A_FLAG = 9, 24, 150  # rows, for the look in memory
_MOST_TESTED = 10  # formulas of one column


def screen(subject: Subject, column: Column) -> list[Expression]:
    """The formulas that give the column's value in enough of a few rows."""
    sample = subject.sample
    held, usual = sample.values[column], sample.commonest(column)
    rarer = [n for n, value in enumerate(held) if value is not None and value != usual]
    commoner = [n for n, value in enumerate(held) if value == usual]
    if len(rarer) < FEWEST_TELLING:
        return []
    first, telling, plain, *wider = (
        _Probes(sample, column, rows)
        for rows in (
            rarer[:_FIRST_PROBES],
            rarer[:_PROBES],
            commoner[:_PROBES],
            rarer[:_PROBES_OF_A_FLAG],
            commoner[:_PROBES_OF_A_FLAG],
        )
    )
    scored = []
    for each in expressions(subject, column, telling.rows):
        if each.family is not Family.FLAG and not first.share(each):
            continue
        if (share := telling.share(each)) < 1 / 3:
            continue
        share += plain.share(each)
        # Any flag fits half of the rows by chance, so it takes more of them to rule one out.
        if each.family is Family.FLAG and (
            share < 1.04 or (share := sum(probes.share(each) for probes in wider)) < 1.14
        ):
            continue
        if each.family is not Family.FLAG and wider[0].share(each) < 0.45:
            continue
        scored.append((share, each))
    scored.sort(key=lambda pair: (-pair[0], pair[1].cost))
    return [each for _, each in scored[:_MOST_TESTED]]


class _Probes:
    """A few rows of the sample, on which formulas are tried in memory."""

    def __init__(self, sample: Sample, column: Column, rows: Sequence[int]) -> None:
        self.rows, self._sample, self._same = rows, sample, sameness(column)
        self._taken: dict[str, list[Any]] = {}
        self._held = self._values(column)

    def _values(self, column: Column) -> list[Any]:
        if column.name not in self._taken:
            values = self._sample.values.get(column)  # a sample holds no arrays
            self._taken[column.name] = [values[n] if values else UNKNOWN for n in self.rows]
        return self._taken[column.name]

    def share(self, expression: Expression) -> float:
        """Of the rows in which it gives what the column holds, or may."""
        sources, hits = [self._values(column) for column in expression.reads], 0
        nulls = expression.strict and any(None in values for values in sources)
        if expression.family is Family.FLAG and not nulls:
            hits = sum(map(operator.eq, self._held, map(expression.compute, *sources)))
            return hits / len(self.rows)
        for held, values in zip(self._held, zip(*sources, strict=True), strict=True):
            if nulls and None in values:
                hits += expression.family is Family.FLAG and not held
                continue
            try:
                given = expression.compute(*values)
            except (ArithmeticError, ValueError):  # a divisor of 0, or NaN
                continue
            if expression.family is Family.CASE and held and not held.isascii():
                hits += held.casefold() == given.casefold()  # the rest is up to the collation
            elif given is not UNKNOWN:
                hits += self._same(held, given)
            else:
                hits += expression.family is not Family.LENGTH or (held or 0) >= LONGEST_TEXT
        return hits / len(self.rows)
