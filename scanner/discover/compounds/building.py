"""From the terms of one table's rows to the likeliest formulas for one of its columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from scanner.discover.compounds import arithmetic, cases, texts, times
from scanner.discover.compounds.bands import bands
from scanner.discover.compounds.calendar import periods
from scanner.discover.compounds.conditions import Condition, Conditions, comparisons, tests_of
from scanner.discover.compounds.ends import either_end, latest_of_all
from scanner.discover.compounds.exceptions import common_mark
from scanner.discover.compounds.excerpts import excerpts
from scanner.discover.compounds.factors import nested
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.judging import Compound, judged, judged_within, within_rounding
from scanner.discover.compounds.ledgers import two_totals
from scanner.discover.compounds.lists import ancestors, lengths, lists, tallies
from scanner.discover.compounds.scales import in_larger_units, scaled
from scanner.discover.compounds.scopes import may_have_a_scope, scopes, where_filled
from scanner.discover.compounds.states import state_tests
from scanner.discover.compounds.statistics import statistics
from scanner.discover.compounds.summaries import Summaries
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Mask, Term
from scanner.discover.compounds.weights import weighted_sums
from scanner.discover.names import is_a_birth

_MOST_PARTLY_RIGHT, _MOST_CONFIRMED, _MOST_WEIGHED, _MOST_OWN_WEIGHED = 8, 5, 24, 10
_LEAST_SHARE = 0.1  # of a column's telling rows, that a term must give to be one of its cases


class Builder:
    def __init__(self, own: list[Term], frames: Sequence[Frame]) -> None:
        self._own = own
        self._families = [Summaries(frame, own) for frame in frames if frame.path.down]
        self._children = [each for each in self._families if not each.frame.single]
        self._borrowed = [term for frame in frames if frame.single for term in _lifted(frame)]

    def compounds(self, target: Target) -> list[Compound]:
        if not target.telling.any():
            return []
        terms = [term for term in self._terms if target.may_read(term)]
        if is_a_birth(target.sample, target.column) or target.column.name in target.sample.stamped:
            terms = [term for term in terms if term.is_near]
            fields = [*(term for term in terms if term.in_document), *excerpts(target, terms)]
            return _best(target, _partly_right(target, fields))
        sought = [term for each in self._children for term in each.sought(target)]
        terms += (sought := [term for term in sought if target.may_read(term)])
        built = [*self._numbers(target, terms), *times.ends(target, terms)]
        if not target.contested or target.is_flag:
            built += bands(target, terms)
        if not target.contested:
            built += self._others(target, terms)
        pool = _partly_right(target, [*terms, *built])
        best = _best(target, [*pool, *_zeroed(target, pool[:_MOST_PARTLY_RIGHT])])
        if exact := [compound.term for compound in best if compound.exact]:
            # Within a row, a sum may be another column's formula turned round.
            pool = [term for term in pool if term.aggregate]
            if not (pool and target.term.is_amount) or any(term.paths for term in exact):
                return best
        some = pool[:_MOST_PARTLY_RIGHT]
        more = list(either_end(target, [term for term in some if term.column]))
        more += latest_of_all(target, terms) if some and not exact else ()
        if cases.may_have_cases(target, some):
            tests = [test for term in sought if term.kind == "boolean" for test in tests_of(term)]
            tests += state_tests(target, [each.frame for each in self._children], terms)
            more += self._with_cases(target, some, tests)
        nearest = sorted([] if exact else some, key=lambda term: -target.share(term.values))
        near = next(filter(None, (within_rounding(target, term) for term in nearest)), [])
        best = _best(target, [*(compound.term for compound in best), *more], near)
        if target.contested:
            return best
        return _best(target, [], [*best, *self._scoped(target, nearest, best)])

    def common_mark(self, target: Target, wrong: Mask) -> str | None:
        """Of the rows that differ from the column's formula."""
        return common_mark(target, wrong, self._conditions, self._families)

    @cached_property
    def _terms(self) -> list[Term]:
        summaries = (term for each in self._children for term in each.plain)
        return [term for term in (*self._own, *self._borrowed, *summaries) if term.varies]

    @cached_property
    def _conditions(self) -> Conditions:
        found = [
            test for term in filter(_is_plain_or_a_total, self._terms) for test in tests_of(term)
        ]
        for n, one in enumerate(self._own):
            for other in (*self._own[:n], *self._borrowed) if one.column else ():
                found += comparisons(one, other, own=True)
        return Conditions.of(found, len(self._own[0].values))

    def _scoped(self, target: Target, terms: list[Term], best: list[Compound]) -> list[Compound]:
        """A scope is searched for only if none of the `best` fits every row."""
        terms = [term for term in terms if may_have_a_scope(target, term)]
        pairs = [(term, scope) for term in terms for scope in where_filled(target, term)]
        if terms and all(each.wrong or each.partial for each in best):
            own = cases.testable(target, self._conditions)
            pairs += [(t, scope) for t in terms for scope in scopes(target, t, own, self._children)]
        return [each for pair in pairs for each in judged_within(target, *pair)]

    def _with_cases(self, target: Target, terms: list[Term], tests: list[Condition]) -> list[Term]:
        """Other terms give a few values by chance, so for those constants are tried alone first."""
        found = list(cases.with_cases(target, [], self._conditions, tests)) if target.is_few else []
        if found and tests and not _best(target, found):  # a costly test may have led it astray
            found = list(cases.with_cases(target, [], self._conditions, []))
        if target.is_few and (not terms or (target.is_flag and _best(target, found))):
            return found
        return [*found, *cases.with_cases(target, terms, self._conditions, tests)]

    def _others(self, target: Target, terms: Sequence[Term]) -> Iterator[Term]:
        for each in self._children:
            yield from filter(target.may_read, lists(target, each.frame, each.children.orders))
            yield from filter(target.may_read, tallies(target, each.frame))
        yield from ancestors(target, terms)
        yield from lengths(target, terms)
        if target.kind == "text":
            yield from texts.functions(target, terms)
            yield from texts.templates(target, terms)
        yield from excerpts(target, terms)
        yield from times.moments(target, terms)
        yield from times.deadlines(target, terms)
        yield from periods(target, terms)

    def _numbers(self, target: Target, terms: Sequence[Term]) -> list[Term]:
        if target.is_flag:
            return []
        numbers = list(times.spans(target, terms))
        if target.term.is_amount or target.kind == "interval":
            numbers += (t for each in self._children for t in statistics(each.children, target))
        if not target.term.is_amount:
            return numbers
        if not (amounts := arithmetic.amounts(target, [*terms, *times.in_seconds(terms)])):
            return numbers
        groups = list(self._by_sort(target)) if target.may_have_drifted else []
        if target.goes_with(np.array([term.or_zero.values for term in amounts])).any():
            numbers += arithmetic.shifted(target, terms)
            numbers += scaled(target, amounts)
            numbers += in_larger_units(target, amounts)
            numbers += arithmetic.signed_sums(target, amounts)
            if not (target.contested or target.is_few):
                numbers += arithmetic.products(target, amounts)
                numbers += arithmetic.with_a_charge(target, amounts)
            if target.may_have_drifted:
                groups += _groups(amounts)
            elif not (target.contested or target.is_few):
                groups += _groups([term for term in amounts if not term.paths])
        exact = any(target.matches(term.values).all() for term in numbers)
        if not (exact or target.is_few):
            numbers += nested(target, amounts)
        if len(target.term.counts) > 2 and not exact:
            numbers += (term for group in groups for term in weighted_sums(target, group))
            numbers += two_totals(target, self._children) if not target.contested else ()
        numbers += list(arithmetic.unsigned(target, [*amounts, *numbers]))
        numbers += list(arithmetic.roundings(target, [*amounts, *numbers]))
        return numbers + _zeroed(target, numbers)

    def _by_sort(self, target: Target) -> Iterator[list[Term]]:
        """Where children of each sort may count for something else."""
        for each in self._children:
            bare = Counter(target.term.or_zero.values[~each.frame.fertile].tolist())
            steady = not bare or max(bare.values()) >= 0.7 * bare.total()
            if steady and not each.frame.path.hops[1:]:
                yield from (g for g in each.by_sort(target) if all(map(target.may_read, g)))


def _zeroed(target: Target, terms: Sequence[Term]) -> list[Term]:
    """Where the column holds 0 for a term's NULL."""
    if not (target.term.is_amount and 0 in target.term.counts):
        return []
    numbers = (term for term in terms if term.kind == "number")
    return [term.zeroed for term in numbers if (target.values[term.nulls] == 0).any()]


def _groups(amounts: Sequence[Term]) -> list[list[Term]]:
    """Terms that may be weighed together. Least squares cannot choose among very many."""
    added = list(filter(_is_plain_or_a_total, amounts))
    own = [term for term in added if not term.paths]
    groups = [own, added[:_MOST_WEIGHED]]
    for paths in dict.fromkeys(term.paths for term in added if term.paths):
        groups.append(own[:_MOST_OWN_WEIGHED] + [term for term in added if term.paths == paths])
    return [list(group) for group in dict.fromkeys(map(tuple, groups)) if group]


def _is_plain_or_a_total(term: Term) -> bool:
    return term.aggregate is None or term.is_a_total


def _lifted(frame: Frame) -> Iterator[Term]:
    """The fields of the one row that a path leads to, and whether there is one."""
    path, places = frame.path, np.full(frame.size, -1)
    places[frame.owners] = np.arange(len(frame.owners))
    # With nothing to keep it to one row, that row may as well have its values from this one.
    ending, cost = ("", 0) if path.single else (" limit 1", 5)
    for each in frame.fields:
        if path.single or not each.is_id:
            term = frame.lifted(each, places, ending=ending)
            yield replace(term, aggregate=None, cost=term.cost + cost)
    there = frame.exists()
    yield replace(there, cost=there.cost + 3)


def _partly_right(target: Target, terms: Iterable[Term]) -> list[Term]:
    """Those that give a good share of the column's rarer values, the best first."""
    alike = [t for t in terms if t.kind == target.kind]
    if not alike:
        return []
    telling = target.telling
    right = target.matches(np.array([term.values for term in alike]))[:, telling].sum(axis=1)
    scored = {}
    for term, hits in zip(alike, right.tolist(), strict=True):
        share = hits / len(target.rare)
        purity = hits and hits / (telling & ~term.nulls).sum()
        # Few rows may have a template or an original, and all of those its value.
        inherited = purity == 1 and term.column == target.column
        comparable = not term.column or term.could_equal(target.term)
        if comparable and (share >= _LEAST_SHARE or inherited):
            scored[term] = term.cost - 3 * target.likeness(term) - 40 * share - 20 * purity
    return sorted(scored, key=scored.__getitem__)


def _best(target: Target, terms: Iterable[Term], more: Iterable[Compound] = ()) -> list[Compound]:
    """Of those that read the same columns, only one."""
    found = chain(*(judged(target, term) for term in terms), more)
    best: dict[object, Compound] = {}
    for each in sorted(found, key=lambda each: each.rank):
        best.setdefault(each.term.reads, each)
    return list(best.values())[:_MOST_CONFIRMED]
