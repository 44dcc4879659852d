"""Terms that sum up a row's children: the plain ones, and those that are sought for one column.

A search adds one condition at a time. It takes only those that leave every row its value, since a
true one never takes away a child that is needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from scanner.discover.compounds.conditions import (
    MARKS,
    Condition,
    Conditions,
    comparisons,
    is_a_sort,
    one_of,
    tests_of,
    up_to,
)
from scanner.discover.compounds.documents import are_moments
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values, as_values, combined, spread
from scanner.discover.names import looks_derived, says_order

COUNTS = ("count", "num", "number", "total", "cnt")
_SUMS = ("sum", "total", "subtotal", "balance")
_LAST = ("max", "last", "latest", "newest", "highest", "current", "updated")
_FIRST = ("min", "first", "earliest", "oldest", "lowest", "created", "start")
_MOST_CONDITIONS, _MOST_AMOUNTS, _MOST_ORDERS, _MOST_SOURCES = 4, 12, 5, 3
_QUANTITIES, _PRICES = {"quantity", "qty", "unit", "hour"}, ("price", "cost", "rate", "weight")
_MOST_PRODUCTS = 2
_MOST_LOST = 0.02  # of the rows, which drift may have put out of a true condition's reach
_LEAST_REACHED = 0.75

# From the children that each of several choices leaves: the rows that then have their value, and
# those that may yet get it from fewer children.
Judge = Callable[[Mask], tuple[Mask, Mask]]


class _Adding(NamedTuple):
    field: Term | None  # with none, the children are counted
    sign: int = 1
    less: int = 0


class Summaries:
    def __init__(self, frame: Frame, own: Sequence[Term]) -> None:
        self.frame, self._own = frame, own
        amounts = [field for field in frame.fields if field.is_amount][:_MOST_AMOUNTS]
        self._amounts = [*amounts, *list(_extended(amounts))[:_MOST_PRODUCTS]]
        self._all = np.ones(len(frame.owners), bool)

    @cached_property
    def plain(self) -> list[Term]:
        times = [field for field in self.frame.fields if field.kind in TIMES]
        spans = [field for field in times if field.kind == "interval"]
        terms = [self._total(None), *map(self._total, [*self._amounts, *spans])]
        for test in self._earlier:
            terms += [self._total(field, [test]) for field in (None, *self._amounts[:4])]
        for field in [*self._amounts, *times]:
            least, most = self._extreme(field, False), self._extreme(field, True)
            if (least.values < most.values).sum() >= 3:
                terms += [most, least]
        return terms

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
        if target.is_flag:
            yield from self._existence(target)
        if target.term.is_amount:
            yield from self._totals(target)
        if not target.is_flag or target.looks_derived:
            yield from self._picks(target)

    @cached_property
    def _earlier(self) -> list[Condition]:
        """Of a row's siblings: those that come before it, and those with the row itself."""
        found: list[Condition] = []
        for theirs in self.orders[:3] if self.frame.path.sideways else ():
            for ours in (
                term
                for term in self._own
                if term.column and term.reads == theirs.reads and term.kind != "text"
            ):
                found += up_to(theirs, replace(ours, values=ours.values[self.frame.owners], cost=0))
        return found

    @cached_property
    def _conditions(self) -> Conditions:
        frame = self.frame
        found = [*(test for field in frame.fields for test in tests_of(field)), *self._earlier]
        for ours in self._own:
            # Choosing a child by what was copied from it would explain nothing.
            copied = ours.column and looks_derived(ours.column.name) and not ours.words & MARKS
            if ours.column and ours.column not in frame.path.columns and not copied:
                beside = replace(ours, values=ours.values[frame.owners], cost=1)
                # Among its siblings, that would be the row itself.
                unique = len(ours.counts) > 0.9 * ours.counts.total()
                others = [f for f in frame.fields if not (unique and f.reads == ours.reads)]
                found += (test for field in others for test in comparisons(field, beside))
        return Conditions(found, len(frame.owners))

    def _narrowed(self, target: Target, judge: Judge, needed: Mask) -> list[Condition] | None:
        """The conditions under which most rows get their value. The `needed` must pass them."""
        left, chosen = self._all, list[Condition]()
        (right,), (possible,) = judge(left[None])
        if possible[target.rare].mean() < _LEAST_REACHED:
            return None
        # No condition mends a row that is out of reach, and only a name excuses many of those.
        unreached = (~possible).mean()
        if unreached > (0 if target.contested else 0.3 if target.may_have_drifted else _MOST_LOST):
            return None
        # Where drift has put some rows out of reach, it will have left others just within it.
        spare, conditions = _MOST_LOST + min(2 * unreached, 0.2), self._conditions
        usable = conditions.without(lambda term: term.sql == target.term.sql)
        usable &= (~conditions.passes[:, needed]).sum(axis=1) <= 2 * spare * needed.sum()
        while len(chosen) < _MOST_CONDITIONS and (possible & ~right).any() and usable.any():
            places = np.flatnonzero(usable)
            masks = conditions.passes[places] & left
            rights, possibles = judge(masks)
            lost = (possible & ~possibles).sum(axis=1)
            harmless = lost <= spare * (possible & target.telling).sum()
            usable[places] = harmless & (masks.sum(axis=1) < left.sum())
            options = [conditions.each[n] for n in np.flatnonzero(usable)]
            options += self._left_out_together(options)
            if not options:
                break
            masks = np.array([option.passes & left for option in options])
            rights, possibles = judge(masks)
            gains = rights.sum(axis=1) - 2 * (possible & ~possibles).sum(axis=1)
            best = int(
                np.argmax(gains - masks.sum(axis=1) / (1 + len(left)) * (gains < len(right)))
            )
            chosen.append(options[best])
            left, right, possible = masks[best], rights[best], possibles[best]
        for each in reversed(list(chosen)):
            others = [other for other in chosen if other is not each]
            if judge(self._passing(others)[None])[0].sum() >= right.sum():
                chosen = others
        return chosen if right[target.telling].sum() >= 0.6 * target.telling.sum() else None

    def _left_out_together(self, options: Sequence[Condition]) -> Iterator[Condition]:
        """Where several values of one column can each be done without: none of them."""
        spare: dict[Term, list[Any]] = defaultdict(list)
        for each in options:
            spare[each.terms[0]] += each.leaves_out
        for sort, out in spare.items():
            kept = sorted(sort.counts.keys() - out) if out[1:] else []
            if kept[1:]:
                yield one_of(sort, kept) if len(kept) <= len(out) else one_of(sort, out, True)

    def _only(self, children: Mask) -> Mask:
        """Those of them that have no sibling among them."""
        return np.asarray(children & (self.frame.sums(children) == 1)[self.frame.owners])

    def _passing(self, conditions: Sequence[Condition]) -> Mask:
        return np.asarray(np.logical_and.reduce([self._all, *(c.passes for c in conditions)]))

    def _total(self, field: Term | None, conditions: Sequence[Condition] = ()) -> Term:
        frame, passing = self.frame, self._passing(conditions)
        tests = [each.term for each in conditions]
        if not field:
            return frame.summary("count(*)", "number", frame.sums(passing), (), tests, COUNTS)
        values, zero = frame.sums(passing * field.or_zero.values), "0" if field.is_amount else "'0'"
        total = f"coalesce(sum({field.sql}), {zero})"
        return frame.summary(total, field.kind, values, [field], tests, _SUMS)

    def _filtered_total(self, field: Term | None, test: Condition, values: Values) -> Term:
        only = f"filter (where {test.term.sql})"
        call = f"coalesce(sum({field.sql}) {only}, 0)" if field else f"count(*) {only}"
        parts = [replace(test.term, cost=1), *([field] if field else [])]
        return self.frame.summary(call, "number", values, parts, (), _SUMS if field else COUNTS)

    def _extreme(self, field: Term, last: bool, conditions: Sequence[Condition] = ()) -> Term:
        values = np.where(self._passing(conditions), field.values, np.nan)
        values = self.frame.reduce(np.fmax if last else np.fmin, values, np.nan)
        call, names = (f"max({field.sql})", _LAST) if last else (f"min({field.sql})", _FIRST)
        tests = [each.term for each in conditions]
        term = self.frame.summary(call, field.kind, values, [field], tests, names)
        return replace(term.holding(field), cost=term.cost + 1)

    def _existence(self, target: Target) -> Iterator[Term]:
        """A count whose being 0 or not gives the flag, one way round or the other."""
        for wanted in (target.values == 1, target.values != 1):

            def judge(masks: Mask, wanted: Mask = wanted) -> tuple[Mask, Mask]:
                some = self.frame.reduce(np.logical_or, masks, False)
                return some == wanted, some | ~wanted

            if self.frame.fertile[wanted].mean() < 0.95:
                continue
            needed = self._only(self._all) & wanted[self.frame.owners]
            if (conditions := self._narrowed(target, judge, needed)) is not None:
                tests = [each.term for each in conditions]
                some = self.frame.sums(self._passing(conditions)) > 0
                term = self.frame.summary("", "boolean", some * 1.0, (), tests, ("has", "any"))
                sql = f"exists (select {self.frame.rows(tests)})"
                yield replace(term, sql=sql, aggregate=None, cost=term.cost + 1)

    def _totals(self, target: Target) -> Iterator[Term]:
        """A thread's replies are one fewer than its posts."""
        stored, bare = target.term.or_zero.values, ~self.frame.fertile
        if (stored[bare] != 0).sum() > 0.3 * bare.sum() + 1:
            return
        ways = [_Adding(None, less=0), _Adding(None, less=1)] if target.term.whole else []
        for field in self._amounts:
            if target.likeness(field) or target.says({*_SUMS}) or _is_money(target, field):
                signs = [sign for sign in (1, -1) if (sign * field.values > 0).any()]
                ways += [_Adding(field, sign) for sign in signs]
        for way in ways:
            if term := self._added(target, way):
                yield term

    def _added(self, target: Target, way: _Adding) -> Term | None:
        """Only children of one sign, so that each condition takes the total one way."""
        stored, (field, sign, less) = abs(target.term.or_zero.values), way
        weights = np.maximum(sign * field.or_zero.values, 0) if field else self._all

        def judge(masks: Mask) -> tuple[Mask, Mask]:
            totals = np.maximum(self.frame.sums(masks * weights) - less, 0)
            same = abs(totals - stored) < 0.005
            return same, same | (totals > stored)

        full = (abs(self.frame.sums(weights) - less - stored) < 0.005) & (stored > 0)
        needed = full[self.frame.owners] & (weights > 0)
        if (conditions := self._narrowed(target, judge, needed)) is None:
            return None
        if field and (sign * field.values[self._passing(conditions)] < 0).any():
            test = "{0} > 0" if sign > 0 else "{0} < 0"
            conditions.append(Condition(test, (replace(field, cost=0),), weights > 0, 1))
        term = self._total(field, conditions)
        if less:
            sql, values = f"greatest({term.sql} - 1, 0)", np.maximum(term.values - 1, 0)
            return replace(term, sql=sql, values=values, cost=term.cost + 2, aggregate=None)
        if sign * target.term.or_zero.values.sum() < 0:
            return combined(f"-{term.sql}", "number", -term.values, [term], 1)
        return term

    def _picks(self, target: Target) -> Iterator[Term]:
        """A field of the first or the last child, in some order."""
        frame, sources = self.frame, []
        wanted = target.values[frame.owners]
        for field in frame.fields:
            if field.could_equal(target.term) and self._may_pick(target, field):
                hits = (field.values == wanted) & ~field.nulls
                found = frame.reduce(np.logical_or, hits, False)
                # If all children have it, they may as well have it from the row.
                chosen = found & frame.reduce(np.logical_or, ~hits, False)
                share = found[target.telling].mean()
                if (
                    share >= (1 if target.contested else _LEAST_REACHED)
                    and chosen.sum() >= 3
                    and self._may_read(target, field)
                ):
                    sources.append((-round(share, 1), -target.likeness(field), field, hits))
        for *_, field, hits in sorted(sources, key=lambda each: each[:2])[:_MOST_SOURCES]:
            ordered = field.kind == "number" or field.kind in TIMES
            orders = [*([field] if ordered else []), *(o for o in self.orders if o is not field)]
            for order, last in product(orders or [_ranked(field)], (True, False)):
                if term := self._pick(target, field, hits, order, last):
                    yield term
                    if target.matches(term.values).all():
                        return

    def _may_pick(self, target: Target, field: Term) -> bool:
        """Some child has any of a few values, by chance."""
        if not target.is_few:
            return True
        if self.frame.path.sideways and not self.frame.path.hops[0].link.one_to_one:
            return target.looks_derived
        if target.kind == "text" and len(target.term.counts) > 2:
            named = target.likeness(field) or field.in_document or target.sounds_made_up
            return bool(named) or len(target.term.counts) > 5
        return bool(target.likeness(field)) and target.sounds_made_up

    def _may_read(self, target: Target, field: Term) -> bool:
        return target.may_read(self.frame.summary(field.sql, field.kind, field.values, [field]))

    @cached_property
    def orders(self) -> list[Term]:
        fields = [f for f in self.frame.fields if f.column and f.values.dtype != object]
        found = [f for f in fields if f.varies and (f is self._key or f.kind in TIMES[:3])]
        found += [f for f in fields if f not in found and f.column and says_order(f.column.name)]
        found += [_ranked(f) for f in self.frame.fields if f.column and are_moments(f)]
        return found[:_MOST_ORDERS]

    @cached_property
    def _key(self) -> Term | None:
        """What breaks a tie."""
        hop = next(hop for hop in reversed(self.frame.path.hops) if hop.down)
        key = hop.sample.key.columns if hop.sample.key else hop.sample.own_ids
        names = [hop.of(column) for column in key if column not in hop.columns]
        return next((field for field in self.frame.fields if [field.sql] == names), None)

    def _pick(self, target: Target, field: Term, hits: Mask, by: Term, last: bool) -> Term | None:
        frame, key, sign = self.frame, self._key, -1 if last else 1
        keys = [by] + ([key] if key and key is not by and key.kind == "number" else [])
        order = np.lexsort([*(sign * each.values for each in reversed(keys)), frame.owners])
        places, none = np.arange(len(order), dtype=np.int32), len(order)
        empty = ~frame.reduce(np.logical_or, hits, False)  # whatever they hold is a default

        def first(masks: Mask) -> Values:
            passing = masks[:, order] & ~by.nulls[order]
            return spread(
                order * 1.0, frame.reduce(np.minimum, np.where(passing, places, none), none)
            )

        def judge(masks: Mask) -> tuple[Mask, Mask]:
            picked = np.nan_to_num(first(masks), nan=-1).astype(int)
            right = np.where(
                picked < 0, empty, hits[picked] | target.term.nulls & field.nulls[picked]
            )
            return right, empty | frame.reduce(np.logical_or, masks & hits, False)

        if (conditions := self._narrowed(target, judge, self._only(hits))) is None:
            return None
        if by is field:
            return self._extreme(field, last, conditions)
        tests = [each.term for each in conditions]
        if by.nulls.any():
            tests.append(replace(by, sql=f"{by.sql} is not null", cost=0))
        ending = f" order by {', '.join(each.sql + ' desc' * last for each in keys)} limit 1"
        picked = np.nan_to_num(first(self._passing(conditions)[None])[0], nan=-1).astype(int)
        names = _LAST if last else _FIRST
        term = frame.lifted(field, picked, conditions=tests, names=names, ending=ending)
        return replace(term, reads=term.reads | by.reads, cost=term.cost + 2 + (by is not key) / 2)


def _ranked(field: Term) -> Term:
    """A text as its place among the others, so that children can be put in its order."""
    places = {text: n for n, text in enumerate(sorted(field.counts))}
    return replace(field, values=as_values(map(places.get, field.values), "number"))


def _extended(amounts: Sequence[Term]) -> Iterator[Term]:
    """A quantity times a price."""
    for one, other in product(amounts, repeat=2):
        if one.words & _QUANTITIES and any(word.endswith(_PRICES) for word in other.words):
            sql = f"{one.operand}::numeric * {other.operand}::numeric"
            yield combined(sql, "number", one.values * other.values, [one, other], -1, _SUMS)


def _is_money(target: Target, field: Term) -> bool:
    return not (target.term.whole or field.whole or target.contested)
