"""A cheap sign that a relation is real: something in the parents goes with their children.

With serial ids, nearly every integer column is contained in many keys. This chooses which of those
pairs are worth a trial of formulas. It looks at one pair at a time, so no other table can sway it.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, repeat
from operator import eq, gt, lt
from typing import Any, NamedTuple

from scanner.discover.candidates import FEWEST_VALUES, Candidate, Side, Value
from scanner.discover.sample import is_whole

_ROWS, _CHILDREN = 300, 60
_AMPLE = 60  # parents with children, among which a trend is plain
# How far from chance a trend must be: less for an id whose values span the parent's keys.
_DEVIATIONS, _DEVIATIONS_IF_LIKELY = 4.2, 3.2


def _steps(values: Sequence[Any]) -> tuple[int, int]:
    """As bits: where a value is above the one before it, and where below."""
    after = values[1:]
    rises, falls = (int.from_bytes(bytes(map(test, after, values))) for test in (gt, lt))
    return rises, falls


class _Beside(NamedTuple):
    """Another column of the rows that refer."""

    values: set[object]
    pairs: set[tuple[Value, object]]  # of a key and a value
    keys: list[Value]  # of the pairs
    varied: bool


@lru_cache(maxsize=2)
def _beside(child: Side, most: int | None) -> list[_Beside]:
    found = []
    for column, values in child.sample.values.items():
        different = len(child.sample.counts[column])
        if column not in child.columns and different > 2:
            rows = islice(child.rows.items(), most)
            pairs = {(key, values[n]) for n, key in rows if values[n] is not None}
            keys, held = [key for key, _ in pairs], {value for _, value in pairs}
            found.append(_Beside(held, pairs, keys, different > len(values) / 2))
    return found


class Parents:
    """Some of a table's rows, in the order of one key.

    Each is compared only with its neighbour, since old rows have more of everything.
    """

    def __init__(self, key: Side) -> None:
        self._key, sample = key, key.sample
        chosen = sorted(islice(key.rows.items(), _ROWS), key=lambda row: row[1])
        self.keys = [value for _, value in chosen]
        self._columns = [c for c in sample.values if c not in key.columns and sample.counts[c]]
        self._steps: list[tuple[int, int]] = []
        self._numbers: list[list[Any]] = []
        for column in self._columns:
            values = sample.values[column]
            held: list[Any] = [values[n] for n, _ in chosen]
            if column.category in "SE":
                self._steps.append(_steps([bool(value) for value in held]))
                continue
            self._steps.append(_steps([(value is not None, value) for value in held]))
            if is_whole(column):
                self._numbers.append([value or None for value in held])

    def go_with(self, candidate: Candidate, children: Mapping[Value, int]) -> bool:
        """`children` has how many rows hold each of `keys`."""
        child = candidate.child
        counts = list(map(children.get, self.keys, repeat(0)))
        fertile = len(counts) - counts.count(0)
        if fertile >= FEWEST_VALUES and (
            self._rise(candidate, counts) or self._equal(counts, fertile)
        ):
            return True
        return (child.says_id or child.indexed) and self._share_values(child)

    def _rise(self, candidate: Candidate, counts: list[int]) -> bool:
        (rises, falls), most = _steps(counts), 0.0
        for up, down in self._steps:
            same = (rises & up | falls & down).bit_count()
            opposite = (rises & down | falls & up).bit_count()
            # Steps that share a row are not independent, which widens the spread.
            most = max(most, abs(same - opposite) / math.sqrt(1.3 * (same + opposite) or 1))
        if most > _DEVIATIONS_IF_LIKELY and candidate.child.says_id and candidate.covered > 0.8:
            return True
        return most > _DEVIATIONS

    def _equal(self, counts: list[int], fertile: int) -> bool:
        """A count shows itself in fewer rows than a trend does."""
        if fertile > _AMPLE:
            return False
        return len({*counts}) > 2 and any(
            sum(map(eq, counts, numbers)) >= max(FEWEST_VALUES, 0.6 * fertile)
            for numbers in self._numbers
        )

    def _share_values(self, child: Side) -> bool:
        """As where the child holds a copy, or the parent the time of its latest child."""
        whole, known = self._key.sample.whole, self._key.counts.keys()
        for values, pairs, keys, rare in _beside(child, _CHILDREN if whole else None):
            if len(values & self._values) <= 2:
                continue
            shared = [(key, value) for key, value in pairs if value in self._rows.get(key, ())]
            if len(shared) < max(FEWEST_VALUES, 0.25 * len(pairs) if whole and not rare else 0):
                continue
            # Two rows seldom have a time or a large id in common by chance.
            needed = FEWEST_VALUES if rare else 0.6 * sum(map(known.__contains__, keys))
            if len(shared) >= needed and len({value for _, value in shared}) > 2:
                places = (enumerate(self._rows[key]) for key, _ in shared)
                pairing = zip(shared, places, strict=True)
                hits = Counter(n for (_, value), its in pairing for n, held in its if held == value)
                if max(hits.values(), default=0) >= max(FEWEST_VALUES, needed):
                    return True
        return False

    @cached_property
    def _values(self) -> set[object]:
        return set[object]().union(*map(self._key.sample.counts.__getitem__, self._columns))

    @cached_property
    def _rows(self) -> dict[Value, tuple[object, ...]]:
        """What each parent holds, by its key."""
        values = self._key.sample.values
        rows = list(zip(*(values[column] for column in self._columns), strict=True))
        return {key: rows[n] for n, key in self._key.rows.items()} if rows else {}
