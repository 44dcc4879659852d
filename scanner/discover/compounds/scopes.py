"""Formulas that hold in only some sort of row, such as the orders that have no coupon.

The other rows follow a rule that was not found, or hold what someone entered. Drift is blind, so a
scope has to leave out every row that differs, and far more of those than chance would.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from scanner.discover.compounds.conditions import Condition, Conditions
from scanner.discover.compounds.exceptions import as_old_as
from scanner.discover.compounds.summaries import Summaries
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, combined

_FEWEST_OUTSIDE, _LEAST_INSIDE = 5, 0.4  # rows that differ; as a share of the telling rows
_LEAST_PURE = 0.6  # the share of the rows outside that differ
# Of the rows. Fewer may have been missed, and with more the column may be out of use.
_LEAST_EMPTY, _MOST_EMPTY = 0.15, 0.5
_SPARE_BITS = 5


def may_have_a_scope(target: Target, term: Term) -> bool:
    """Only what is worked out. Any snapshot equals its source in the rows of some state.

    A count that is wrong in one sort of row is more likely the fault that is being looked for.
    """
    if term.sql.startswith("(select count("):
        return False
    if not target.likeness(term) or any(path.to_a_cousin for path in term.paths):
        return False
    if term.column:
        return term.aggregate is not None and target.kind in TIMES  # the first or the latest
    return target.term.is_amount and not term.in_document and (term.is_a_total or not target.is_few)


def where_filled(target: Target, term: Term) -> Iterator[Term]:
    """As a cache is that waits for its first use, or a total that waits for its order to close."""
    nulls, wrong = target.term.nulls, ~target.matches(term.values)
    some = wrong.sum() >= _FEWEST_OUTSIDE and _LEAST_EMPTY <= wrong.mean() <= _MOST_EMPTY
    if some and nulls[wrong].all():
        yield Term(f"{target.term.sql} is not null", "boolean", ~nulls * 1.0, cost=2)


def scopes(
    target: Target, term: Term, own: Conditions, children: Sequence[Summaries]
) -> Iterator[Term]:
    """Tests under which the term is right in every row: of the row, and of what it sums up."""
    right = target.matches(term.values)
    if (~right).sum() < _FEWEST_OUTSIDE or target.share(term.values) < _LEAST_INSIDE:
        return
    tests = own.without(lambda each: _makes_it_trivial(each, term))
    if (best := _widest(target, right, tests.passes, tests.each)) is not None:
        yield tests.each[best].term
    for each in (each for each in children if each.frame.path in term.paths):
        frame, tests = each.frame, each.children.conditions_for(target)
        none = ~frame.reduce(np.logical_or, tests.passes, False)
        if (best := _widest(target, right, none, tests.each)) is not None:
            some = frame.exists([tests.each[best]])
            yield combined(f"not {some.sql}", "boolean", none[best] * 1.0, [some])


def _makes_it_trivial(tested: Term, term: Term) -> bool:
    """Where one factor is 1, or there is one child, a product or a sum is only a copy."""
    return tested.is_amount and tested.reads <= term.reads


def _widest(target: Target, right: Mask, inside: Mask, tests: Sequence[Condition]) -> int | None:
    """The place of the test that keeps most of the telling rows. `inside` is by test and row."""
    wrong = ~right
    informative = target.telling | wrong
    peers = informative & as_old_as(target, wrong)
    exact = np.flatnonzero(~inside[:, wrong].any(axis=1))
    inside = inside[exact]
    kept = inside[:, target.rare].mean(axis=1)
    bits = -wrong.sum() * np.log2(1 - inside[:, peers].mean(axis=1))
    fitting = (kept >= _LEAST_INSIDE) & (bits >= math.log2(1 + len(tests)) + _SPARE_BITS)
    fitting &= wrong.sum() >= _LEAST_PURE * (~inside & informative).sum(axis=1)
    worth = 40 * kept - [tests[n].full_cost for n in exact.tolist()]
    return int(exact[fitting][np.argmax(worth[fitting])]) if fitting.any() else None
