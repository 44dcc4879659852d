"""What the rows that differ from a formula have in common, in themselves or among their relatives.

Drift is blind. If those rows are the ones that have some sort of child, the application more likely
has a rule for that sort, even where no formula for it is found.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.conditions import Conditions
from scanner.discover.compounds.summaries import Summaries
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values
from scanner.discover.names import is_a_birth, looks_derived

_LEAST_COVERED, _LEAST_PURE = 0.7, 0.5  # of the rows that differ; of those that have the mark
_SPARE_BITS, _MOST_FLAGS = 4, 16


class _Marks(NamedTuple):
    """Some things that a row may have."""

    names: list[str]
    held: Mask  # by mark and row
    chances: Values  # the same: how likely it was, given how many children the row has


def common_mark(
    target: Target, wrong: Mask, own: Conditions, children: Sequence[Summaries]
) -> str | None:
    """The table or the column that tells the rows which differ from the rest."""
    informative = target.telling | wrong
    peers = informative & as_old_as(target, wrong)
    every = [_of_rows(target, own, peers), _of_paths(children, informative, peers)]
    every += (_of_children(target, each, wrong, peers) for each in children)
    found = [pair for marks in every for pair in _telling(marks, wrong, informative)]
    bits, name = max(found, default=(0, None))
    return name if bits >= math.log2(len(every)) + _SPARE_BITS else None


def _telling(marks: _Marks, wrong: Mask, informative: Mask) -> Iterator[tuple[float, str]]:
    """Those that nearly all of the rows have and few others, each with its bits against chance."""
    names, held, chances = marks
    hits, differing = held[:, wrong].sum(axis=1), int(wrong.sum())
    needed = np.maximum(_LEAST_COVERED * differing, _LEAST_PURE * held[:, informative].sum(axis=1))
    for n in np.flatnonzero(hits >= needed):
        choices = len(names) * math.comb(differing, hits[n])
        yield -np.log2(chances[n, held[n] & wrong]).sum() - math.log2(choices), names[n]


def as_old_as(target: Target, wrong: Mask) -> Mask:
    """A fault strikes for a while, so a mark has to tell the rows from others of their age."""
    sample = target.sample
    for column, term in target.beside.items():
        if (column in sample.own_ids and term.whole) or (
            term.kind in TIMES and is_a_birth(sample, column) and not term.has_nulls
        ):
            ages = term.values[wrong]
            return np.asarray((ages.min() <= term.values) & (term.values <= ages.max()))
    return np.ones(len(wrong), bool)


def _of_rows(target: Target, own: Conditions, peers: Mask) -> _Marks:
    """The tests of the row and its parents."""
    tests = own.without(lambda term: not target.may_read(term) or _may_have_drifted_too(term))
    chances = tests.passes[:, peers].mean(axis=1)[:, None] * np.ones(len(peers))
    return _Marks([_name(each.terms[0]) for each in tests.each], tests.passes, chances)


def _of_paths(children: Sequence[Summaries], informative: Mask, peers: Mask) -> _Marks:
    """Having any children along each path. In a tree that goes with age, and is a mark still."""
    frames = [each.frame for each in children]
    held = np.array([frame.fertile for frame in frames], bool).reshape(-1, len(peers))
    shares = [
        frame.fertile[informative if frame.path.last.sample is frame.path.start else peers].mean()
        for frame in frames
    ]
    names = [f"having rows in {frame.path.last.sample.table.name}" for frame in frames]
    return _Marks(names, held, np.outer(shares, np.ones(len(peers))))


def _may_have_drifted_too(term: Term) -> bool:
    if any(path.by_a_pointer for path in term.paths):
        return True
    return term.aggregate is not None or bool(term.column and looks_derived(term.column.name))


def _of_children(target: Target, summaries: Summaries, wrong: Mask, peers: Mask) -> _Marks:
    frame, tests = summaries.frame, summaries.children.conditions_for(target)
    found = [(each.terms[0], mask) for each in tests.each for mask in (each.passes, ~each.passes)]
    for field in frame.fields:
        found += ((field, mask) for mask in _peculiar(field, wrong[frame.owners], wrong.sum()))
    found = [(term, mask) for term, mask in found if target.read not in term.reads]
    passes = np.array([mask for _, mask in found], bool).reshape(-1, len(frame.owners))
    sizes = frame.sizes
    shares = passes[:, peers[frame.owners]].sum(axis=1) / sizes[peers].sum()
    chances = 1 - (1 - shares[:, None]) ** sizes
    held = frame.reduce(np.logical_or, passes, False)
    return _Marks([_name(term) for term, _ in found], held, chances)


def _peculiar(field: Term, suspect: Mask, rows: int) -> Iterator[Mask]:
    """What the `suspect` children may have alone: a value, a first word, an extreme or a bit."""
    values = field.values
    sorts = _first_words if field.kind == "text" else np.asarray
    held = Counter(sorts(values[suspect & ~field.nulls]).tolist())
    if common := [value for value, times in held.items() if times >= _LEAST_COVERED * rows]:
        yield from sorts(values) == np.array(common, values.dtype)[:, None]
    if field.is_amount and len(usual := values[~suspect & ~field.nulls]):
        yield from (values > usual.max(), values < usual.min())
    if field.is_amount and field.whole and np.nanmax(abs(values)) < 2**_MOST_FLAGS:
        numbers = field.or_zero.values.astype(int)
        yield from (numbers >> place & 1 > 0 for place in range(int(numbers.max()).bit_length()))


def _first_words(texts: Values) -> Values:
    return np.array([text and text.partition(" ")[0] for text in texts.tolist()], object)


def _name(term: Term) -> str:
    if term.column:
        return min(sample.label(column) for sample, column in term.reads if column == term.column)
    return term.sql
