"""Tests of a row's children that its state may follow from, as "paid" or "failed" does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from scanner.discover.compounds.conditions import Condition, is_a_sort, one_of, ordered, tests_of
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term

_STATES = ("status", "state", "stage", "result", "outcome")
_ENDS = ("finished", "completed", "done", "closed", "paid", "settled")
_MOST_AMOUNTS, _MOST_TOTALS, _MOST_LABELS = 6, 8, 8


def state_tests(target: Target, frames: Sequence[Frame], terms: Sequence[Term]) -> list[Condition]:
    tests: list[Condition] = []
    if is_a_state := target.says({*_STATES, *_ENDS}):
        for frame in (frame for frame in frames if _is_direct(frame)):
            tests += (test for term in _any_child(frame) for test in tests_of(term))
    if is_a_state or target.is_flag:
        tests += _totals_reached(terms)
    return [test for test in tests if all(map(target.may_read, test.terms))]


def _is_direct(frame: Frame) -> bool:
    return not (frame.path.hops[1:] or frame.path.sideways)


def _any_child(frame: Frame) -> Iterator[Term]:
    """Whether some child is in a state, or in any other. If none is in another, all are in it."""
    for field in frame.fields:
        if field.words.intersection(_STATES) and is_a_sort(field):
            for label, negated in product(sorted(field.counts)[:_MOST_LABELS], (False, True)):
                term = frame.exists([one_of(field, [label], negated)])
                yield replace(term, cost=5 + negated / 2, words=term.words.union(_STATES))


def _totals_reached(terms: Sequence[Term]) -> Iterator[Condition]:
    """Whether the children add up to one of the row's amounts, as payments do to a price."""
    amounts = [term for term in terms if term.is_amount and term.column and not term.paths]
    totals = [term for term in terms if term.is_amount and term.is_a_total and not term.sideways]
    for total in totals[:_MOST_TOTALS]:
        total = replace(total, words=total.words.union(_STATES))
        yield Condition("{0} > 0", (total,), total.values > 0, 2)
        for amount in amounts[:_MOST_AMOUNTS]:
            yield from ordered(total, amount)
