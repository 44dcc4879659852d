"""Rows whose parents happen to be in a sample too. They rule copies out with no statement."""

import math
from collections import Counter
from functools import cached_property, lru_cache
from operator import eq

from scanner.discover.candidates import Side, Value
from scanner.discover.links import Link
from scanner.discover.names import words
from scanner.discover.paths import Path
from scanner.discover.sample import Sample
from scanner.plan.tables import Column

_FEW_VALUES = 6  # which many a column of another name has too
_MOST_ROWS, _MOST_COMPARED, _FEWEST_ROWS = 400, 120, 20


class Overlap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._theirs: dict[Column, list[object]] = {}
        self._ours: dict[Column, tuple[list[int], list[object]]] = {}

    def rules_out(self, column: Column, source: Column) -> bool:
        """Whether the rows that hold something unusual hold the parent's value too seldom."""
        if column not in self._ours:
            self._ours[column] = self._unusual(column)
        places, held = self._ours[column]
        few = len(self._path.start.counts[column]) <= _FEW_VALUES
        lucky = few and {*words(column.name)}.isdisjoint(words(source.name))
        if len(held) < _FEWEST_ROWS:
            return lucky and len(self._pairs) >= _FEWEST_ROWS
        if source not in self._theirs:
            values = self._path.last.sample.values[source]
            self._theirs[source] = [values[parent] for _, parent in self._pairs]
        theirs = self._theirs[source]
        hits = sum(map(eq, held, map(theirs.__getitem__, places)))
        if len(self._path.start.counts[column]) > 2:
            return hits < 0.6 * len(held) - 1.2 * math.sqrt(len(held))
        # A flag's rarer value may be mostly drift, but is still commoner where the parent has it.
        usually = Counter(theirs)[held[0]] / len(theirs)
        return hits / len(held) < (max(0.6, usually + 0.2) if lucky else min(0.6, usually + 0.15))

    def _unusual(self, column: Column) -> tuple[list[int], list[object]]:
        start = self._path.start
        values, usual = start.values[column], start.commonest(column)
        places = [n for n, (row, _) in enumerate(self._pairs) if values[row] not in (None, usual)]
        del places[_MOST_COMPARED:]
        return places, [values[self._pairs[n][0]] for n in places]

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """Places in the first sample and in the last."""
        pairs = [(n, n) for n in range(len(self._path.start.rows))]
        for hop in self._path.hops:
            parents = _parents(hop.link)
            pairs = [(row, parents[place]) for row, place in pairs if place in parents]
        return pairs[:_MOST_ROWS]


@lru_cache(maxsize=256)
def is_a_tree(link: Link) -> bool:
    """Not so where rows point at each other, as the two halves of a transfer do."""
    if link.child is not link.parent:
        return False
    parents = _parents(link)
    mutual = sum(row != parent and parents.get(parent) == row for row, parent in parents.items())
    return 2 * mutual <= len(parents)


@lru_cache(maxsize=256)
def often_leads_to_itself(link: Link) -> bool:
    """As a `root_id` does. A root then shares every value with its parent, and with a child."""
    parents = _parents(link) if link.child is link.parent else {}
    return 10 * sum(row == parent for row, parent in parents.items()) > len(parents)


@lru_cache(maxsize=256)
def leads_to_an_original(path: Path) -> bool:
    """By a side table to another row of its own table, as from a variant to its main product."""
    if not (path.single and len(path.hops) == 2 and path.last.sample is path.start):
        return False
    there, back = path.hops
    if back.down or not there.link.one_to_one or there.starts != back.columns:
        return False
    ours, theirs = (Side(there.sample, columns).held for columns in (there.columns, back.starts))
    return all(ours.get(n) != value for n, value in theirs.items())


@lru_cache(maxsize=256)
def _parents(link: Link) -> dict[int, int]:
    places = _places(link.parent, link.referenced)
    return {n: places[key] for n, key in Side.child_of(link).rows.items() if key in places}


@lru_cache(maxsize=64)
def _places(parent: Sample, key: tuple[Column, ...]) -> dict[Value, int]:
    return {value: n for n, value in Side(parent, key).rows.items()}
