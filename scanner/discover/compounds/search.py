"""Reading one table's rows and their relatives, and building each column's likeliest formulas."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from scanner.discover.compounds import arithmetic, cases, texts
from scanner.discover.compounds.conditions import Conditions, comparisons, tests_of
from scanner.discover.compounds.excerpts import excerpts
from scanner.discover.compounds.frames import Frame, Frames
from scanner.discover.compounds.judging import Candidate, confirmed, judged
from scanner.discover.compounds.lists import lists
from scanner.discover.compounds.summaries import Summaries
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import FEW_VALUES, Term
from scanner.discover.compounds.ways import ways
from scanner.discover.compounds.weights import weighted_sums
from scanner.discover.found import Found
from scanner.discover.names import is_a_birth
from scanner.discover.paths import Path
from scanner.discover.ranking import Evidence, Verdict
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Row, Sample
from scanner.discover.shapes.subject import Subject
from scanner.discover.walk import Walk
from scanner.plan.tables import Column

_ROWS, _FEWEST_ROWS, _OF_A_RARE_VALUE, _OF_A_RARE_COLUMN = 200, 60, 2, 24
_MOST_CHILDREN, _MOST_OF_A_PATH = 1500, 4000  # of one row, and of all but the fewest rows
_MOST_PARTLY_RIGHT, _MOST_CONFIRMED, _MOST_TOGETHER = 8, 5, 24
# Weights are sought only where the name speaks of something that was worked out.
_WORKED_OUT = {
    *("total", "subtotal", "sum", "balance", "net", "gross", "due", "outstanding", "remaining"),
    *("available", "stock", "allocated", "reserved", "used", "usage", "score", "point", "karma"),
    *("reputation", "rating", "rank", "vote", "count", "cnt", "num", "incl", "excl", "tax"),
    *("hand", "depth", "level", "flag"),
}


@dataclass
class Inquiry:
    """What the first look has left open in one table."""

    subject: Subject
    paths: Sequence[Path]  # that it followed
    walk_of: Callable[[Path], Walk]
    unexplained: list[Column] = field(default_factory=list)
    # Columns whose formula differs in some rows, with those rows if they are known.
    inexact: dict[Column, Collection[Row]] = field(default_factory=dict)
    promising: set[Path] = field(default_factory=set)  # some formula along each nearly fits

    def add(self, column: Column, values: Sequence[Found], evidence: Sequence[Evidence]) -> None:
        """`values` are the column's formulas so far."""
        sample = self.subject.sample
        constant = column in sample.counts and len(sample.counts[column]) < 2
        if constant or any(value.keys for value in values):
            return
        if not values or values[0].doubts:
            self.unexplained.append(column)
            thin = [each for each in evidence if each.verdict is Verdict.THIN and each.agreed > 1]
            nearest = sorted(thin, key=lambda each: (len(each.wrong), each.guess.rank))[:2]
            self.promising.update(each.guess.path for each in nearest)
        if values and values[0].differed:
            its = [each for each in evidence if each.guess == values[0].guess]
            self.inexact[column] = its[0].wrong if its else ()
            self.promising.update(each.guess.path for each in its)


async def compounds(inquiry: Inquiry) -> list[Found]:
    """For each column the best few, the likeliest first."""
    subject, sample = inquiry.subject, inquiry.subject.sample
    sought = list(dict.fromkeys([*inquiry.unexplained, *inquiry.inexact]))
    if not sought:
        return []
    paths = ways(sample, subject.links, inquiry.paths, inquiry.unexplained, inquiry.promising)
    rows, walks = await _within_reach(inquiry, _rows(inquiry, sought), paths)
    frames = Frames(subject.reader, sample, subject.links, sought)
    rows, own = await frames.own(rows)
    read = []
    for walk in walks:
        try:
            read.append(await frames.along(walk, rows))
        except Unreadable as error:
            subject.skip(f"formulas with {walk.path.last.sample.table.name}", error)
    table = _Table(own, [frame for frame in read if len(frame.owners)])
    found, columns = [], {term.column: term for term in own if term.column}
    for column, term in columns.items():
        if column in sought and term.varies:
            target = Target(sample, column, term, columns)
            with np.errstate(all="ignore"):
                candidates = table.candidates(target)
            found += await confirmed(subject, target, candidates, inquiry.walk_of)
    return found


def _rows(inquiry: Inquiry, sought: Sequence[Column]) -> list[Row]:
    """The first of the sample, and those that show a rare value or speak against a formula."""
    sample, telling = inquiry.subject.sample, []
    for wrong in inquiry.inexact.values():
        telling += [row for row in sample.rows if row in wrong][:6]
    for column in (column for column in sought if column in sample.values):
        usual, by_value = sample.commonest(column), _by_value(sample, column)
        if len(by_value) <= FEW_VALUES:
            telling += [row for rows in by_value.values() for row in rows[:_OF_A_RARE_VALUE]]
        if sample.is_mostly_one(column):
            pairs = zip(sample.rows, sample.values[column], strict=True)
            telling += [row for row, value in pairs if value != usual][:_OF_A_RARE_COLUMN]
    rows = dict.fromkeys([*sample.rows[:_FEWEST_ROWS], *telling, *sample.rows[:_ROWS]])
    return list(rows)[: 2 * _ROWS]


def _by_value(sample: Sample, column: Column) -> dict[object, list[Row]]:
    rows: dict[object, list[Row]] = {value: [] for value in sample.counts[column]}
    if len(rows) <= FEW_VALUES:
        for row, value in zip(sample.rows, sample.values[column], strict=True):
            rows[value].append(row)
    return rows


async def _within_reach(
    inquiry: Inquiry, rows: list[Row], paths: Sequence[Path]
) -> tuple[list[Row], list[Walk]]:
    """The rows whose relatives fit in memory. A path that would leave too few is not taken."""
    walks = []
    for walk in map(inquiry.walk_of, paths):
        try:
            await walk.count(rows)
        except Unreadable as error:
            inquiry.subject.skip(f"formulas with {walk.path.last.sample.table.name}", error)
            continue
        kept = walk.within(rows, _MOST_CHILDREN)
        totals = np.cumsum([walk.children[row] for row in kept])
        path = walk.path
        direct = path in inquiry.promising or not (path.hops[1:] or path.sideways)
        fewest = _FEWEST_ROWS if direct else _ROWS
        most = max(fewest, int(np.searchsorted(totals, _MOST_OF_A_PATH)))
        if 2 * len(kept) > len(rows) and totals[:most][-1] <= 3 * _MOST_OF_A_PATH:
            rows = kept[:most]
            walks.append(walk)
    return rows, walks


class _Table:
    """All the terms of one table's rows."""

    def __init__(self, own: list[Term], frames: Sequence[Frame]) -> None:
        self._own = own
        self._children = [Summaries(frame, own) for frame in frames if not frame.single]
        self._borrowed = [term for frame in frames if frame.single for term in _lifted(frame)]

    @cached_property
    def _terms(self) -> list[Term]:
        summaries = (term for each in self._children for term in each.plain)
        return [term for term in (*self._own, *self._borrowed, *summaries) if term.varies]

    @cached_property
    def _conditions(self) -> Conditions:
        tested = [t for t in self._terms if not t.aggregate or not t.aggregate.startswith("m")]
        found = [test for term in tested for test in tests_of(term)]
        for n, one in enumerate(self._own):
            for other in (*self._own[:n], *self._borrowed):
                if one.column:
                    found += comparisons(one, other, own=True)
        return Conditions(found, len(self._own[0].values))

    def candidates(self, target: Target) -> list[Candidate]:
        terms = [term for term in self._terms if target.may_read(term)]
        if not target.telling.any():
            return []
        if is_a_birth(target.sample, target.column):
            fields = [*(term for term in terms if term.in_document), *excerpts(target, terms)]
            return _best(target, _partly_right(target, fields))
        sought = [term for each in self._children for term in each.sought(target)]
        sought = [term for term in sought if target.may_read(term)]
        pool = [*terms, *sought, *self._built(target, [*terms, *sought])]
        pool = _partly_right(target, pool)
        best = _best(target, pool)
        if not any(candidate.exact for candidate in best):
            some = pool[:_MOST_PARTLY_RIGHT]
            more = [*cases.either_end(target, [term for term in some if term.column])]
            if some or target.is_few:
                conditions = self._conditions.with_flags(sought)
                more += cases.with_cases(target, some, conditions)
            best = _best(target, [*pool, *more])
        return best

    def _built(self, target: Target, terms: Sequence[Term]) -> Iterator[Term]:
        for each in self._children:
            yield from filter(target.may_read, lists(target, each.frame, each.orders))
        if target.kind == "text":
            yield from texts.functions(target, terms)
            yield from texts.templates(target, terms)
        yield from excerpts(target, terms)
        numbers = [*arithmetic.spans(target, terms), *arithmetic.moments(target, terms)]
        if target.term.is_amount and not target.is_flag:
            amounts = arithmetic.amounts(terms)
            numbers += arithmetic.shifted(target, terms)
            numbers += () if target.is_few else arithmetic.products(target, amounts)
            numbers += arithmetic.signed_sums(target, amounts)
            exact = any(target.matches(term.values).all() for term in numbers)
            if target.says(_WORKED_OUT) and len(target.term.counts) > 2 and not exact:
                for group in self._groups(target, amounts):
                    numbers += weighted_sums(target, group)
            for term in [*amounts, *numbers]:
                yield from arithmetic.roundings(target, term)
        yield from numbers

    def _groups(self, target: Target, amounts: Sequence[Term]) -> Iterator[list[Term]]:
        """Terms that may be weighed together. Least squares cannot choose among very many."""
        added = [t for t in amounts if not (t.aggregate or "").startswith(("min(", "max("))]
        own = [term for term in added if not term.paths]
        groups = [own, added[:_MOST_TOGETHER]]
        for paths in dict.fromkeys(term.paths for term in added if term.paths):
            groups.append(own[:10] + [term for term in added if term.paths == paths])
        for each in self._children:
            bare = Counter(target.term.or_zero.values[~each.frame.fertile].tolist())
            if not bare or max(bare.values()) >= 0.7 * bare.total():
                groups += each.by_sort if not each.frame.path.hops[1:] else []
        for group in dict.fromkeys(map(tuple, groups)):
            if group and all(map(target.may_read, group)):
                yield list(group)


def _lifted(frame: Frame) -> Iterator[Term]:
    """The fields of the one row that a path leads to, and whether there is one."""
    places = np.full(frame.size, -1)
    places[frame.owners] = np.arange(len(frame.owners))
    # With nothing to keep it to one row, that row may as well have its values from this one.
    ending, cost = ("", 0) if frame.path.single else (" limit 1", 5)
    for each in frame.fields:
        term = frame.lifted(each, places, ending=ending)
        yield replace(term, aggregate=None, cost=term.cost + cost)
    there = frame.summary("", "boolean", frame.fertile * 1.0, names=("has",))
    yield replace(there, sql=f"exists (select {frame.rows()})", aggregate=None, cost=there.cost + 2)


def _partly_right(target: Target, terms: Iterable[Term]) -> list[Term]:
    """Those that give a good share of the column's rarer values, the best first."""
    scored = {}
    for term in terms:
        if _may_give(target, term) and (share := target.share(term.values)) >= 0.1:
            known = target.telling & ~term.nulls
            purity = target.matches(term.values)[known].mean()
            scored[term] = term.cost - 3 * target.likeness(term) - 40 * share - 20 * purity
    return sorted(scored, key=scored.__getitem__)


def _may_give(target: Target, term: Term) -> bool:
    return term.could_equal(target.term) if term.column else term.kind == target.kind


def _best(target: Target, terms: Iterable[Term]) -> list[Candidate]:
    """Of those that read the same columns, only one."""
    found = chain.from_iterable(judged(target, term) for term in terms)
    best: dict[object, Candidate] = {}
    for each in sorted(found, key=lambda each: each.rank):
        best.setdefault(each.term.reads, each)
    return list(best.values())[:_MOST_CONFIRMED]
