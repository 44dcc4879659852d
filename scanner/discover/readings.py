"""What PostgreSQL gave for some sampled rows, and how one guess fares in those."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from asyncpg import Record
from numpy.typing import NDArray

from scanner.discover.formulas import Filter, Guess, Measure
from scanner.discover.sample import Row, half_a_unit, is_real, is_whole, kind_of, stored
from scanner.plan.tables import Column

_RARE = 0.06

Filters = tuple[Filter, ...]


class Seen(NamedTuple):
    """What a guess gives for one sampled row."""

    row: Row
    stored: object
    expected: object
    agrees: bool
    fertile: bool  # some child gave it a value
    telling: bool
    parent: object  # rows that share one are not separate evidence


@dataclass
class Readings:
    """One record for each row, and one for each filter that some child of it passes."""

    places: dict[str, int]
    rows: dict[Row, Record] = field(default_factory=dict)
    groups: dict[Filters, dict[Row, Record]] = field(default_factory=lambda: defaultdict(dict))
    _arrays: dict[tuple[int, bool], NDArray[Any]] = field(default_factory=dict)

    @cached_property
    def _records(self) -> list[Record]:
        return [record for group in self.groups.values() for record in group.values()]

    @cached_property
    def sizes(self) -> NDArray[Any]:
        return np.array([len(group) for group in self.groups.values()], int)

    def array(self, sql: str, numbers: bool) -> NDArray[Any]:
        """One value of all the groups' records, which is far quicker to compare."""
        if (key := (self.places[sql], numbers)) not in self._arrays:
            values = list(map(operator.itemgetter(self.places[sql]), self._records))
            self._arrays[key] = np.array(values, float if numbers else object)
        return self._arrays[key]

    def count(self, marked: NDArray[Any]) -> NDArray[Any]:
        """For each group."""
        return np.add.reduceat(marked, self._starts, dtype=int)

    @cached_property
    def _starts(self) -> NDArray[Any]:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)


class Outcome(NamedTuple):
    valued: dict[Row, Record]  # the rows to which some child gave a value
    empty: object  # what most of the others hold
    wrong: set[Row]
    alone: Collection[Row] = ()  # they have no parent to copy, and values of their own


def outcome_of(read: Readings, guess: Guess) -> Outcome:
    measure, column = guess.measure, guess.column
    held = read.places[stored(guess.path.start.table.alias, column)]
    given, passed, _ = (read.places[sql] for sql in guess.tested)
    valued = {row: r for row, r in read.groups[()].items() if r[passed] and r[given] is not None}
    bare = {row: read.rows[row][held] for row in read.rows.keys() - valued.keys()}
    alone = set() if guess.path.down or guess.filters else bare.keys() - read.groups[()].keys()
    if 2 * sum(bare[row] not in measure.empties for row in alone) > len(alone):
        bare = {row: value for row, value in bare.items() if row not in alone}
    else:
        alone = set()
    no_null = column.not_null and (bare or guess.path.down)
    possible = [each for each in measure.empties if each is not None or not no_null]
    empty = max(possible or [None], key=[*bare.values()].count)
    same = sameness(column, measure)
    wrong = {
        row for row, record in valued.items() if not same(_or_nan(record[held]), record[given])
    }
    wrong.update(row for row in bare if bare[row] != empty)
    return Outcome(valued, empty, wrong, alone)


def as_seen(read: Readings, guess: Guess, outcome: Outcome) -> list[Seen]:
    held, down = read.places[stored(guess.path.start.table.alias, guess.column)], guess.path.down
    given, _, telling = (read.places[sql] for sql in guess.tested)
    link = [
        read.places[stored(guess.path.start.table.alias, c)]
        for c in filter(kind_of, guess.path.columns)
    ]
    return [
        Seen(
            row,
            record[held],
            record[given] if (fertile := row in outcome.valued) else outcome.empty,
            row not in outcome.wrong,
            fertile,
            fertile and bool(record[telling]),
            row if down else tuple([record[n] for n in link]),
        )
        for row, record in read.rows.items()
        if row not in outcome.alone
    ]


def are_too_few_to_refute(bare: int, rows: int) -> bool:
    """Of the rows with no children. If they are so rare, they may all have lost theirs."""
    return bare <= _RARE * rows


def is_refuted(read: Readings, guess: Guess, outcome: Outcome, share: float) -> bool:
    """Whether it fits far less than this share of some sort of row."""
    given, by_value = read.places[guess.tested.value], defaultdict(set)
    for row, record in outcome.valued.items():
        by_value[record[given]].add(row)
    usual = max(by_value.values(), key=len, default=set())
    if guess.may_be_one_family(len(usual), len(outcome.valued)):
        usual = set()
    bare = read.rows.keys() - outcome.valued.keys() - {*outcome.alone}
    if guess.may_outlive_children and are_too_few_to_refute(len(bare), len(read.rows)):
        bare = set()
    return any(
        len(rows - outcome.wrong) < share * len(rows) - 1.4 * math.sqrt(len(rows))
        for rows in (read.rows.keys(), bare, usual, outcome.valued.keys() - usual)
    )


def sameness(column: Column, measure: Measure) -> Callable[[Any, Any], bool]:
    """Whether the column would hold the first value if it were given the second."""
    if measure.kind != "number" or (measure.whole and is_whole(column)):
        return operator.eq
    share, half = tolerance(column, measure)
    return partial(math.isclose, rel_tol=share, abs_tol=half)


def tolerance(column: Column, measure: Measure) -> tuple[float, float]:
    """As a share of a number, and outright."""
    if measure.whole and is_whole(column):
        return 0, 0
    real = is_real(column) or (measure.real and not is_whole(column))
    of_a_real = 1e-7 if measure.among else 1e-5  # one value is rounded once, and a sum many times
    return of_a_real if real else 1e-12, half_a_unit(column)


def _or_nan(value: Any) -> Any:
    """NULL as something that can be compared with a number, and equals nothing."""
    return math.nan if value is None else value
