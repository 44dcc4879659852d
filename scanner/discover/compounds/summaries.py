"""Terms that sum up a row's children: the plain ones, and those that are sought for one column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.arithmetic import SUMS, extended, rounded
from scanner.discover.compounds.children import Children
from scanner.discover.compounds.conditions import Condition, is_a_sort, one_of
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.histories import changes, switches
from scanner.discover.compounds.picks import extreme, picks
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Mask, Term, Values, combined
from scanner.discover.compounds.windows import windows
from scanner.discover.readings import are_too_few_to_refute

_COUNTS = ("count", "num", "number", "total", "cnt")
_MOST_AMOUNTS, _MOST_PRODUCTS, _MOST_ADDENDS, _LARGE_FAMILY = 16, 2, 6, 10
Totalled = tuple[Term | None, Sequence[Condition]]  # what `Summaries.total` takes


class _Adding(NamedTuple):
    field: Term | None  # with none, the children are counted
    sign: int = 1
    less: int = 0


class Summaries:
    def __init__(self, frame: Frame, own: Sequence[Term]) -> None:
        self.frame, self.children = frame, Children(frame, own)
        amounts = [f for f in frame.fields if f.is_amount and not f.is_a_time][:_MOST_AMOUNTS]
        self._times = [field for field in frame.fields if field.is_a_time]
        self._amounts = [*amounts, *list(extended(amounts))[:_MOST_PRODUCTS]]
        self._spans = [field for field in frame.fields if field.kind == "interval"]

    @cached_property
    def plain(self) -> list[Term]:
        terms = [self.total(None), *map(self.total, [*self._amounts, *self._spans])]
        for test in self.children.earlier:
            terms += [self.total(field, [test]) for field in (None, *self._amounts[:4])]
        for field in [*self._amounts, *self._times]:
            least, most = (extreme(self.children, field, last) for last in (False, True))
            if (least.values < most.values).sum() >= 3:
                terms += [most, least]
        return terms

    @cached_property
    def _plain_totals(self) -> Values:
        weights = [self.children.all, *(abs(field.or_zero.values) for field in self._amounts)]
        return self.frame.sums(np.array(weights, float))

    def by_sort(self, target: Target) -> Iterator[list[Term]]:
        """For a count or a sum, and a column of a few values: one term for each value."""
        for field, tests, table in self._sorted_out:
            if target.goes_with(table).any():
                yield [
                    self._filtered_total(field, *each) for each in zip(tests, table, strict=True)
                ]

    @cached_property
    def _sorted_out(self) -> list[tuple[Term | None, list[Condition], Values]]:
        found = []
        for sort in (field for field in self.frame.fields if is_a_sort(field) and field.varies):
            tests = [one_of(sort, [value]) for value in sorted(sort.counts)]
            passes = np.array([test.passes for test in tests])
            for field in (None, *(each for each in self._amounts[:4] if each is not sort)):
                table = self.frame.sums(passes * field.or_zero.values if field else passes)
                found.append((field, tests, table))
        return found

    def sought(self, target: Target) -> Iterator[Term]:
        path = self.frame.path
        if path.sideways and path.last.sample is path.start and not target.is_about_siblings:
            return
        if target.is_flag:
            yield from self._existence(target, target.values == 1)
        elif len(target.term.counts) == 2 and target.holds_labels:
            yield from self._existence(target, target.telling)  # as with 'Y' and 'N'
        if target.term.is_amount:
            yield from self._totals(target)
            yield from self._in_a_window(target)
            yield from self._sums_of_rounded(target)
            yield from changes(self.children, target)
        if target.term.is_amount or target.kind == "interval":
            yield from self._sums_unless_entered(target)
        if not path.sideways or path.hops[0].link.one_to_one:
            yield from switches(self.children, target)
        if not target.is_flag or target.looks_derived:
            yield from picks(self.children, target)

    def total(self, field: Term | None, conditions: Sequence[Condition] = ()) -> Term:
        frame, passing = self.frame, self.frame.passing(conditions)
        tests = [each.term for each in conditions]
        if not field:
            return frame.summary("count(*)", "number", frame.sums(passing), (), tests, _COUNTS)
        values, zero = frame.sums(passing * field.or_zero.values), "0" if field.is_amount else "'0'"
        total = f"coalesce(sum({field.sql}), {zero})"
        values = values if field.is_amount else np.round(values, 6)
        return frame.summary(total, field.kind, values, [field], tests, SUMS)

    def mixed_totals(self, target: Target, mixes: Values) -> tuple[list[Totalled], Values]:
        """Each count and sum, whole and under each condition, and what it comes to in each mix."""
        fields = [None, *self._likeliest_addends(target)]
        tests = self.children.conditions_for(target)
        ways: list[Totalled] = list(product(fields, [(), *zip(tests.each)]))
        passes = np.vstack([self.children.all, tests.passes], dtype=float)
        weights = np.array([f.or_zero.values if f else self.children.all for f in fields], float)
        weighted = (mixes[:, None, self.frame.owners] * weights).reshape(-1, passes.shape[1])
        return ways, (weighted @ passes.T).reshape(len(mixes), -1)

    def _likeliest_addends(self, target: Target) -> list[Term]:
        """By their names, and then by their shares in a fit of all their totals to the column."""
        finite = [each for each in self._amounts if np.isfinite(each.or_zero.values).all()]
        stored = target.term.or_zero.values
        if len(finite) <= _MOST_ADDENDS or not np.isfinite(stored).all():
            return finite[:_MOST_ADDENDS]
        totals = self.frame.sums(np.array([each.or_zero.values for each in finite]))
        shares = abs(np.linalg.lstsq(totals.T, stored, rcond=1e-9)[0]) * totals.std(axis=1)
        worth = {f: (target.likeness(f), share) for f, share in zip(finite, shares, strict=True)}
        return sorted(finite, key=worth.__getitem__, reverse=True)[:_MOST_ADDENDS]

    def _filtered_total(self, field: Term | None, test: Condition, values: Values) -> Term:
        only = f"filter (where {test.term.sql})"
        call = f"coalesce(sum({field.sql}) {only}, 0)" if field else f"count(*) {only}"
        parts = [replace(test.term, cost=1), *([field] if field else [])]
        return self.frame.summary(call, "number", values, parts, (), SUMS if field else _COUNTS)

    def _existence(self, target: Target, is_set: Mask) -> Iterator[Term]:
        """A count whose being 0 or not gives the flag, one way round or the other."""
        for wanted in (is_set, ~is_set):

            def judge(masks: Mask, wanted: Mask = wanted) -> tuple[Mask, Mask]:
                some = self.frame.reduce(np.logical_or, masks, False)
                return some == wanted, some | ~wanted

            if not wanted.any() or self.frame.fertile[wanted].mean() < 0.95:
                continue
            needed = self.children.only(self.children.all) & wanted[self.frame.owners]
            if (conditions := self.children.narrowed(target, judge, needed)) is not None:
                term = self.frame.exists(conditions)
                yield replace(term, cost=term.cost + 1)

    def _totals(self, target: Target) -> Iterator[Term]:
        """A thread's replies are one fewer than its posts."""
        stored, bare = target.term.or_zero.values, ~self.frame.fertile
        rare = are_too_few_to_refute(bare.sum(), len(bare))
        if (stored[bare] != 0).sum() > 0.3 * bare.sum() + 1 and not rare:
            return
        # A total of some children goes with that of all, unless few count or it has drifted.
        likely = (stored == 0).mean() >= 0.5 or target.likeness(self.plain[0]) > 1
        if not (likely or target.goes_with(self._plain_totals).any()):
            return
        ways = [_Adding(None, less=0), _Adding(None, less=1)] if target.term.whole else []
        for field in self._amounts:
            if _may_add_up_to(target, field) or _is_money(target, field):
                signs = [sign for sign in (1, -1) if (sign * field.values > 0).any()]
                ways += [_Adding(field, sign) for sign in signs]
        for way in ways:
            if term := self._added(target, way):
                yield term

    def _sums_of_rounded(self, target: Target) -> Iterator[Term]:
        places = 0 if target.term.whole else 2
        for field in (each for each in self._amounts if _may_add_up_to(target, each)):
            values = rounded(field.values, places)
            if (abs(values - field.values) > 1e-9).any():
                sql = f"round({field.operand}::numeric, {places})"
                yield self.total(combined(sql, "number", values, [field], 2, loose=False))

    def _sums_unless_entered(self, target: Target) -> Iterator[Term]:
        """Where rows with no children hold amounts of their own, someone may have entered them."""
        frame = self.frame
        if target.contested or not target.term.or_zero.values[~frame.fertile].any():
            return
        for field in (*self._amounts, *self._spans):
            if field.kind == target.kind and _may_add_up_to(target, field):
                totals = np.where(frame.sums(~field.nulls), self.total(field).values, np.nan)
                term = frame.summary(f"sum({field.sql})", field.kind, totals, [field], (), SUMS)
                yield replace(term, aggregate=None, cost=term.cost + 1)

    def _in_a_window(self, target: Target) -> Iterator[Term]:
        if not target.moving:
            return
        for field in (None, *sorted(self._amounts, key=target.likeness, reverse=True)[:4]):
            weights = field.or_zero.values if field else self.children.all * 1.0
            if (weights >= 0).all() and weights.sum() > target.term.or_zero.values.sum():
                for conditions in windows(self.children, target, weights):
                    yield replace(self.total(field, conditions), windowed=True)

    def _added(self, target: Target, way: _Adding) -> Term | None:
        """Only children of one sign, so that each condition takes the total one way."""
        stored, (field, sign, less) = abs(target.term.or_zero.values), way
        weights = np.maximum(sign * field.or_zero.values, 0) if field else self.children.all

        def judge(masks: Mask) -> tuple[Mask, Mask]:
            totals = np.maximum(self.frame.sums(masks * weights) - less, 0)
            same = abs(totals - stored) < 0.005
            return same, same | (totals > stored)

        full = (abs(self.frame.sums(weights) - less - stored) < 0.005) & (stored > 0)
        needed = full[self.frame.owners] & (weights > 0)
        large = len(weights) > _LARGE_FAMILY * self.frame.fertile.sum()
        conditions = self.children.narrowed(target, judge, needed, weights if large else None)
        if conditions is None:
            return None
        if field and (sign * field.values[self.frame.passing(conditions)] < 0).any():
            test = "{0} > 0" if sign > 0 else "{0} < 0"
            conditions.append(Condition(test, (replace(field, cost=0),), weights > 0, 1))
        term = self.total(field, conditions)
        if less:
            sql, values = f"greatest({term.sql} - 1, 0)", np.maximum(term.values - 1, 0)
            return replace(term, sql=sql, values=values, cost=term.cost + 2, aggregate=None)
        if sign * target.term.or_zero.values.sum() < 0:
            return combined(f"-{term.sql}", "number", -term.values, [term], 1)
        return term


def _may_add_up_to(target: Target, field: Term) -> bool:
    return bool(target.likeness(field)) or target.says({*SUMS})


def _is_money(target: Target, field: Term) -> bool:
    return not (target.term.whole or field.whole or target.contested)
