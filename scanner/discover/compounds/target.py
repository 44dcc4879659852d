"""A column that is to be explained, in the rows that were read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.conditions import LATER
from scanner.discover.compounds.terms import FEW_VALUES, TIMES, Mask, Term, Values, mixing, nulls_of
from scanner.discover.formulas import Read
from scanner.discover.names import is_a_birth, is_a_stamp, looks_derived, own_words, words
from scanner.discover.overlap import is_a_tree, leads_to_an_original, often_leads_to_itself
from scanner.discover.paths import Path
from scanner.discover.ranking import guessable
from scanner.discover.sample import Sample, half_a_unit, is_real, is_whole
from scanner.discover.stems import words_in_common
from scanner.plan.tables import Column

_PROBES, _PROBE_SETS = 8, 4  # rows in a set: one of the sets should be free of drift
_LEAST_CORRELATION = 0.3
_WORKED_OUT = {
    *("net", "gross", "due", "outstanding", "remaining", "available", "stock", "hand", "allocated"),
    *("reserved", "used", "usage", "score", "point", "karma", "reputation", "rating", "rank"),
    *("vote", "incl", "excl", "tax", "vat", "depth", "level", "flag", "progress", "weight"),
    *("variance", "margin", "profit"),
}
CHANGES = {"delta", "change", "diff", "difference"}
SIBLINGS = {
    *("previous", "prev", "first", "origin", "latest", "current", "before", "after"),
    *("running", "cumulative", "balance", "sequence", "seq", "number", "index", "offset"),
    *("mutual", "reciprocal", "old", "initial", "opening"),
    *LATER,
    *CHANGES,
}
_MADE_UP = {
    *("path", "url", "uri", "link", "slug", "permalink", "key", "ref", "reference"),
    *("identifier", "label", "display"),
    *("full", "qualified", "search", "index", "sort", "final", "effective", "copy", "current"),
    *("type", "kind", "status", "state", "discriminator", "class", "source", "is", "number"),
}


class Moving(NamedTuple):
    """A time that moves with the clock, and where it stands now in seconds since 1970."""

    sql: str
    zoned: float
    bare: float  # as a time with no zone


@dataclass(frozen=True, eq=False)
class Target:
    sample: Sample
    column: Column
    term: Term
    beside: Mapping[Column, Term]  # the row's other columns
    # It has a sure formula that some rows differ from, so another counts only if none do.
    contested: bool = False
    moving: Sequence[Moving] = ()  # where it may begin, if its name speaks of a window of time
    tolerance: float = 0  # how far the application's own rounding may leave it from its formula

    @property
    def read(self) -> Read:
        return self.sample, self.column

    @property
    def kind(self) -> str:
        return self.term.kind

    @property
    def values(self) -> Values:
        return self.term.values

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(own_words(self.sample, self.column))

    @cached_property
    def looks_derived(self) -> bool:
        return looks_derived(self.column.name)

    @cached_property
    def is_a_stamp(self) -> bool:
        """Whether it says when its row was made or saved."""
        return is_a_stamp(self.column.name) or is_a_birth(self.sample, self.column)

    @property
    def may_have_drifted(self) -> bool:
        """Whether a formula is worth having that some rows differ from."""
        return self.sounds_worked_out and not self.contested

    def correlations(self, table: Values) -> Values:
        """With each list of numbers. NaN for one that does not vary."""
        return _correlations(table, self.term.or_zero.values)

    def goes_with(self, table: Values) -> Mask:
        """Also by the order of its values, which a few that are far off do not upset."""
        weak = abs(self.correlations(table)) < _LEAST_CORRELATION
        if self.may_have_drifted and weak.all():
            weak = abs(_correlations(table, self._ranks)) < _LEAST_CORRELATION
        return np.asarray(~weak)

    @cached_property
    def _ranks(self) -> Values:
        values = self.term.or_zero.values
        return np.searchsorted(np.sort(values), values)

    @cached_property
    def sounds_worked_out(self) -> bool:
        """As a number that adds several things up does."""
        return self.looks_derived or self.says(_WORKED_OUT)

    @cached_property
    def sounds_made_up(self) -> bool:
        """As a label, a key or a state that follows from other things does."""
        return self.sounds_worked_out or self.says(_MADE_UP)

    @property
    def is_about_siblings(self) -> bool:
        return self.says(SIBLINGS)

    def likeness(self, term: Term) -> int:
        """How many words of the column's name a term accounts for."""
        return words_in_common(self._words, term.words)

    def says(self, names: set[str]) -> bool:
        return not names.isdisjoint(words(self.column.name))

    @cached_property
    def is_few(self) -> bool:
        counts = self.term.counts
        return len(counts) <= FEW_VALUES and 3 * len(counts) <= len(self.values)

    @property
    def holds_labels(self) -> bool:
        """A number of a few values is a rating or a quantity, unless its name says otherwise."""
        return self.is_few and (self.kind != "number" or self.is_flag or self.sounds_made_up)

    @cached_property
    def is_flag(self) -> bool:
        return self.kind in ("boolean", "number") and {*self.term.counts} <= {0, 1}

    @cached_property
    def usual(self) -> object:
        return Counter(self.term.listed).most_common(1)[0][0]

    @cached_property
    def telling(self) -> Mask:
        """The rows that hold something, and not what most rows do."""
        return np.array(
            [value is not None and value != self.usual for value in self.term.listed], bool
        )

    @cached_property
    def rare(self) -> Values:
        """The places of the telling rows."""
        return np.flatnonzero(self.telling)

    @cached_property
    def surprise(self) -> Values:
        """For each row: the bits that it takes to guess its value, knowing the other rows'."""
        held, rows = Counter(self.term.listed), len(self.term.listed)
        chances = [
            (held[value] - 1 + self._guessable(value)) / (rows + 1) for value in self.term.listed
        ]
        return np.asarray(-np.log2(chances))

    def _guessable(self, value: object) -> float:
        return 0.001 if self.kind in TIMES else guessable(value)

    def matches(self, values: Values) -> Mask:
        """In which rows it holds these values, along the last axis. NULL matches NULL."""
        if self.kind != "number" or self.term.is_id:
            same = values == self.values
        else:
            same = (abs(values - self.values) < self._room) | (values == self.values)
        return np.asarray(
            same | (self.term.nulls & nulls_of(values)) if self.term.has_nulls else same
        )

    @cached_property
    def _room(self) -> Values:
        """A whole column is not taken to round, since small counts are near any fraction."""
        half = 1e-9 if is_whole(self.column) else half_a_unit(self.column)
        share = 1e-6 if is_real(self.column) else 1e-13
        return np.asarray(half + self.tolerance + share * abs(self.values))

    @property
    def rounding(self) -> float:
        """How far from it a number may be that has yet to be rounded."""
        return 0.9999 if self.term.whole else 0.051

    @cached_property
    def last_digit(self) -> float:
        """What the last of its values' decimals is worth. 0 if they have none, or very many."""
        if not self.term.is_amount or self.term.whole:
            return 0
        numbers, steps = self._finite, (10.0**-places for places in range(1, 7))
        return next(
            (s for s in steps if (abs(numbers / s - np.round(numbers / s)) < 1e-4).all()), 0
        )

    @cached_property
    def usual_size(self) -> float:
        """Of its numbers other than 0."""
        return float(np.median(abs(self._finite[self._finite != 0])))

    @cached_property
    def _finite(self) -> Values:
        return np.asarray(self.values[np.isfinite(self.values)])

    @cached_property
    def mixes(self) -> Values:
        """Weights that make one number of its values: in all rows, and then in a few at a time."""
        filled = np.flatnonzero(self.term.or_zero.values)
        sets = [filled[first : first + _PROBES] for first in range(0, len(filled), _PROBES)]
        sets = [np.arange(len(self.values)), *sets[:_PROBE_SETS]]
        mixes = np.zeros((len(sets), len(self.values)))
        for mix, rows in zip(mixes, sets, strict=True):
            mix[rows] = mixing(len(rows))
        return mixes

    def share(self, values: Values) -> float:
        """Of the telling rows, in which it holds these values."""
        return np.count_nonzero(self.matches(values) & self.telling) / len(self.rare)

    @cached_property
    def _twins(self) -> set[Read]:
        """The row's columns that are equal to it, nearly everywhere."""
        alike = [term for term in self.beside.values() if term.kind == self.kind]
        return {read for term in alike if self.share(term.values) > 0.9 for read in term.reads}

    def may_read(self, term: Term) -> bool:
        """In a tree, a value may follow from the same column of other rows."""
        if not self._twins.isdisjoint(term.reads) and term.sideways:
            return False  # the row is one of its own siblings
        if self.read not in term.reads:
            return True
        in_a_tree = bool(term.paths) and all(map(self._leads_to_other_rows, term.paths))
        return in_a_tree and self.term.sql not in term.sql

    def _leads_to_other_rows(self, path: Path) -> bool:
        if self.read in path.reads or path.sideways:
            return False
        if path.hops[1:]:
            return leads_to_an_original(path)
        return is_a_tree(path.last.link) and not often_leads_to_itself(path.last.link)


def _correlations(table: Values, values: Values) -> Values:
    ours, theirs = values - values.mean(), table - table.mean(axis=-1, keepdims=True)
    return np.asarray(theirs @ ours / np.linalg.norm(theirs, axis=-1) / np.linalg.norm(ours))
