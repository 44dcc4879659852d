"""A frame of several children for each row, and the search for which of them count.

The search adds one condition at a time. It takes only those that leave every row its value, since a
true one never takes away a child that is needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from scanner.discover.compounds.conditions import (
    MARKS,
    Condition,
    Conditions,
    comparisons,
    in_order,
    one_of,
    tests_of,
)
from scanner.discover.compounds.documents import are_moments
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values, as_values
from scanner.discover.names import looks_derived, says_order
from scanner.discover.readings import are_too_few_to_refute

_MOST_CONDITIONS, _MOST_ORDERS, _MOST_COMPARED = 4, 5, 6
_MOST_LOST = 0.02  # of the rows, which drift may have put out of a true condition's reach
LEAST_REACHED = 0.75  # of the telling rows, that all their children together could give

# From the children that each of several choices leaves: the rows that then have their value, and
# those that may yet get it from fewer children.
Judge = Callable[[Mask], tuple[Mask, Mask]]


class Children:
    def __init__(self, frame: Frame, own: Sequence[Term]) -> None:
        self.frame, self._own = frame, own
        self.all = np.ones(len(frame.owners), bool)

    def only(self, some: Mask) -> Mask:
        """Those of them that have no sibling among them."""
        return np.asarray(some & (self.frame.sums(some) == 1)[self.frame.owners])

    def narrowed(
        self, target: Target, judge: Judge, needed: Mask, weights: Values | None = None
    ) -> list[Condition] | None:
        """The conditions under which most rows get their value. The `needed` must pass them.

        Nearly any condition leaves a large family enough children for its total. Given their
        `weights`, a true one is told by bringing the totals more into step with the column.
        """

        def closeness(masks: Mask) -> Values:
            if weights is None:
                return np.asarray(-masks.mean(axis=1) / len(right))
            steps = target.correlations(self.frame.sums(masks * weights))
            return np.asarray(np.nan_to_num(abs(steps)))

        left, chosen = self.all, list[Condition]()
        (right,), (possible,) = judge(left[None])
        # No condition mends a row that is out of reach, and only a name excuses many of those.
        bare = ~self.frame.fertile
        unreached = (~(possible | bare & are_too_few_to_refute(bare.sum(), len(bare)))).mean()
        excused = 0 if target.contested else 0.3 if target.may_have_drifted else _MOST_LOST
        if unreached > excused or possible[target.rare].mean() < LEAST_REACHED:
            return None
        # Where drift has put some rows out of reach, it will have left others just within it.
        spare, conditions = _MOST_LOST + min(2 * unreached, 0.2), self.conditions_for(target)
        usable = (~conditions.passes[:, needed]).sum(axis=1) <= 2 * spare * needed.sum()
        while len(chosen) < _MOST_CONDITIONS and (possible & ~right).any() and usable.any():
            places = np.flatnonzero(usable)
            masks = conditions.passes[places] & left
            lost = (possible & ~judge(masks)[1]).sum(axis=1)
            harmless = lost <= spare * (possible & target.telling).sum()
            usable[places] = harmless & (masks.sum(axis=1) < left.sum())
            options = [conditions.each[n] for n in np.flatnonzero(usable)]
            if not options:
                break
            *close, before = closeness(np.vstack([conditions.passes[usable] & left, left]))
            closer = [option for option, it in zip(options, close, strict=True) if it > before]
            options += list(_left_out_together(closer))
            masks = np.array([option.passes & left for option in options])
            rights, possibles = judge(masks)
            gains = (rights.sum(axis=1) - 2 * (possible & ~possibles).sum(axis=1)) / len(right)
            # Of those that give every row its value, the first is the cheapest.
            best = int(np.argmax(np.where(gains < 1, gains + closeness(masks), 2)))
            chosen = _with(chosen, options[best])
            left, right, possible = masks[best], rights[best], possibles[best]
        for each in reversed(list(chosen)):
            others = [other for other in chosen if other is not each]
            if judge(self.frame.passing(others)[None])[0].sum() >= right.sum():
                chosen = others
        return chosen if right[target.rare].mean() >= 0.6 else None

    @cached_property
    def earlier(self) -> list[Condition]:
        """Of a row's siblings: those that come before it, and those with the row itself."""
        return self._in_order("<", "<=")

    def _in_order(self, *signs: str) -> list[Condition]:
        orders = self.orders[:3] if self.frame.path.sideways else []
        return [
            in_order(theirs, sign, replace(ours, values=ours.values[self.frame.owners], cost=0))
            for theirs, ours, sign in product(orders, self._own, signs)
            if ours.column and ours.reads == theirs.reads and ours.kind != "text"
        ]

    def conditions_for(self, target: Target) -> Conditions:
        return self._conditions.without(lambda term: term.sql == target.term.sql)

    @cached_property
    def _conditions(self) -> Conditions:
        frame = self.frame
        found = [test for field in frame.fields for test in tests_of(field)]
        found += [*self.earlier, *self._in_order(">")]
        plain = [field for field in frame.fields if field.column and not field.is_id]
        for kind in ("number", *TIMES):
            alike = [field for field in plain if field.kind == kind][:_MOST_COMPARED]
            for one, other in combinations(alike, 2):
                found += comparisons(one, other, own=kind == "number")
        for ours in self._own:
            # Choosing a child by what was copied from it would explain nothing.
            copied = ours.column and looks_derived(ours.column.name) and not ours.words & MARKS
            if ours.column and not copied and (ours.means or ours.column not in frame.path.columns):
                beside = replace(ours, values=ours.values[frame.owners], cost=1)
                # Among its siblings, that would be the row itself.
                unique = len(ours.counts) > 0.9 * ours.counts.total()
                others = [f for f in frame.fields if not (unique and f.reads == ours.reads)]
                found += (test for field in others for test in comparisons(field, beside))
        return Conditions.of(found, len(frame.owners))

    @cached_property
    def orders(self) -> list[Term]:
        fields = [f for f in self.frame.fields if f.column and f.values.dtype != object]
        found = [f for f in fields if f.varies and (f is self.key or f.kind in TIMES[:3])]
        found += [f for f in fields if f not in found and f.column and says_order(f.column.name)]
        found += [ranked(f) for f in self.frame.fields if f.column and are_moments(f)]
        return found[:_MOST_ORDERS]

    @cached_property
    def key(self) -> Term | None:
        """What breaks a tie."""
        hop = next(hop for hop in reversed(self.frame.path.hops) if hop.down)
        key = hop.sample.key.columns if hop.sample.key else hop.sample.own_ids
        names = [hop.of(column) for column in key if column not in hop.columns]
        return next((field for field in self.frame.fields if [field.sql] == names), None)


def _with(chosen: list[Condition], more: Condition) -> list[Condition]:
    """Values of one column that are left out one after another are one condition."""
    for each in chosen if more.leaves_out else ():
        if each.leaves_out and each.terms == more.terms:
            both = one_of(more.terms[0], sorted({*each.leaves_out, *more.leaves_out}), negated=True)
            return [both if other is each else other for other in chosen]
    return [*chosen, more]


def _left_out_together(options: Sequence[Condition]) -> Iterator[Condition]:
    """Where several values of one column can each be done without: none of them."""
    spare: dict[Term, list[Any]] = defaultdict(list)
    for each in options:
        spare[each.terms[0]] += each.leaves_out
    for sort, out in spare.items():
        kept = sorted(sort.counts.keys() - out) if out[1:] else []
        if kept[1:]:
            yield one_of(sort, kept) if len(kept) <= len(out) else one_of(sort, out, True)


def ranked(field: Term) -> Term:
    """A text as its place among the others, so that children can be put in its order."""
    places = {text: n for n, text in enumerate(sorted(field.counts))}
    return replace(field, values=as_values(map(places.get, field.values), "number"))
