"""Whether what a formula gives for some rows is evidence that a column follows from it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scanner.discover.sample import half_a_unit, is_real, kind_of
from scanner.plan.tables import Column

LEAST_BITS = 20  # about a million to one against chance
FEWEST_TELLING = 5
_LEAST_SHARE = 0.6  # two thirds, less some room for the luck of the sample


def sameness(column: Column) -> Callable[[Any, Any], bool]:
    """Whether the column would hold the first value if it were given the second."""
    if kind_of(column) != "number":
        return lambda held, given: bool(held == given)
    half = half_a_unit(column)
    share = 1e-5 if is_real(column) else 1e-12

    def same(held: Any, given: Any) -> bool:
        if held is None or given is None:
            return held is given
        if math.isnan(held):
            return math.isnan(given)
        return math.isclose(held, given, rel_tol=share, abs_tol=half)

    return same


@dataclass(frozen=True)
class Fit:
    column: Column
    stored: Sequence[Any]
    expected: Sequence[Any]

    @cached_property
    def agrees(self) -> list[bool]:
        return list(map(sameness(self.column), self.stored, self.expected))

    @cached_property
    def wrong(self) -> list[int]:
        return [n for n, agrees in enumerate(self.agrees) if not agrees]

    @property
    def drifted(self) -> float:
        return len(self.wrong) / len(self.stored)

    @property
    def agreed(self) -> int:
        """Without the rows in which the formula had nothing to go by."""
        return sum(a and e is not None for a, e in zip(self.agrees, self.expected, strict=True))

    def holds_in(self, rows: Sequence[int], fewest: int = FEWEST_TELLING) -> bool:
        """Whether it fits these rows as a true formula would, with up to a third drifted."""
        agreeing = sum(self.agrees[n] for n in rows)
        spread = math.sqrt(len(rows) * _LEAST_SHARE * (1 - _LEAST_SHARE))
        return agreeing >= max(fewest, len(rows) * _LEAST_SHARE - 1.5 * spread)

    @cached_property
    def convincing(self) -> bool:
        """A true formula fits the rows with the usual value and the rest. Chance fits one sort."""
        if not self.stored or not self.holds_in(range(len(self.stored))):
            return False
        for values in [self.expected] if self._flipped else [self.expected, self.stored]:
            usual = Counter(values).most_common(1)[0][0]
            if not self.holds_in([n for n, v in enumerate(values) if v != usual and v is not None]):
                return False
        usual = Counter(self.expected).most_common(1)[0][0]
        plain = [n for n, value in enumerate(self.expected) if value == usual]
        # A few rows with one value are one case, which may be the one that differs.
        return (len(plain) < FEWEST_TELLING or self.holds_in(plain, 0)) and self._bits >= LEAST_BITS

    @property
    def _flipped(self) -> bool:
        """Whether it is a flag that is as often wrong one way as the other.

        Most rows that hold its rarer value may then have drifted there.
        """
        sorts, wrong = Counter(self.expected), Counter(self.expected[n] for n in self.wrong)
        return len(sorts) == 2 and all(2 * wrong[v] >= self.drifted * n for v, n in sorts.items())

    @property
    def _bits(self) -> float:
        """How much better it predicts the column than the column's other values do."""
        rows = [n for n, value in enumerate(self.expected) if value is not None]
        held = Counter(self.stored[n] for n in rows)
        fit, bits = (self.agreed + 0.5) / (len(rows) + 1), 0.0
        for n in rows:
            if self.agrees[n]:
                bits += math.log2(fit * (len(rows) + 1) / held[self.stored[n]])
            else:
                bits += math.log2((1 - fit) / (1 - held[self.expected[n]] / (len(rows) + 1)))
        return bits
