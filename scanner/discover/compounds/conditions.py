"""The tests that a formula may put to a row, as terms that are true, false or NULL."""

import operator
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from scanner.discover.compounds.terms import (
    FEW_VALUES,
    TIMES,
    Mask,
    Term,
    combined,
    constant,
)
from scanner.discover.names import is_a_grade, is_a_measure, words
from scanner.discover.sample import is_whole

_LONGEST_VALUE, _DAY = 64, 86400
_BITS, _MOST_BITS = {"flag", "bit", "mask", "bitmask", "bitfield", "option", "action"}, 16
MARKS = {"read", "seen", "viewed", "since"}  # of how far someone has come
_RUNNING = (
    *("running", "cumulative", "position", "rank", "sequence", "seq"),
    *("previous", "prev", "old", "initial", "opening"),
)
LATER = ("next", "following", "superseded", "replaced", "until", "valid", "effective")
_LIMITS = {"due", "deadline", "expected", "planned", "promised"}
_COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


@dataclass(eq=False)
class Condition:
    """A test is only made a term once it is chosen, since there are so many."""

    template: str  # with `{0}` for the first of its terms, and `{value}`
    terms: tuple[Term, ...]
    passes: Mask
    cost: float
    value: str = ""
    names: tuple[str, ...] = ()
    strict: bool = True  # it is NULL where one of its terms is
    leaves_out: Sequence[Any] = ()  # the values of its term, if that is all that it does

    @cached_property
    def full_cost(self) -> float:
        return self.cost + sum(term.cost for term in self.terms)

    @cached_property
    def term(self) -> Term:
        sql = self.template.format(*(term.operand for term in self.terms), value=self.value)
        values = self.passes.astype(float)
        for term in self.terms if self.strict else ():
            values[term.nulls] = np.nan
        loose = self.template != "{0}"
        return combined(sql, "boolean", values, self.terms, self.cost, self.names, loose)


class Conditions:
    """Of the tests that the same rows pass, the cheapest stands for all."""

    def __init__(self, alike: Sequence[list[Condition]], passes: Mask) -> None:
        self._alike, self.passes = alike, passes
        self.each = [same[0] for same in alike]

    @classmethod
    def of(cls, every: Iterable[Condition], rows: int) -> "Conditions":
        """The cheapest first. Those that no row passes, or every row, are left out."""
        alike: dict[bytes, list[Condition]] = defaultdict(list)
        for each in sorted(every, key=lambda each: each.full_cost):
            alike[each.passes.tobytes()].append(each)
        for trivial in (np.zeros(rows, bool), np.ones(rows, bool)):
            alike.pop(trivial.tobytes(), None)
        passes = np.array([same[0].passes for same in alike.values()], bool)
        return cls(list(alike.values()), passes.reshape(-1, rows))

    def without(self, unusable: Callable[[Term], bool]) -> "Conditions":
        """Where a test of such a term is left out, the next that the same rows pass stands in."""
        if not (barred := {*filter(unusable, self._terms)}):
            return self
        alike = [[each for each in same if barred.isdisjoint(each.terms)] for same in self._alike]
        left = [n for n, same in enumerate(alike) if same]
        return Conditions([alike[n] for n in left], self.passes[left])

    @cached_property
    def _terms(self) -> set[Term]:
        return {term for same in self._alike for each in same for term in each.terms}


def tests_of(term: Term) -> Iterator[Condition]:
    def test(template: str, passes: Mask, cost: float, *names: str) -> Condition:
        return Condition(
            template, (term,), passes, cost, names=names, strict=" is " not in template
        )

    values, nulls = term.values, term.has_nulls
    if nulls:
        # An amount may be empty because of a state, which is then the better test.
        cost = 1.5 + 2.5 * bool(term.is_amount and term.column)
        yield test("{0} is null", term.nulls, cost)
        yield test("{0} is not null", ~term.nulls, cost)
    if term.kind == "boolean":
        yield test("{0}", values == 1, 1)
        yield test("{0} is not true" if nulls else "not {0}", values != 1, 1)
        if nulls:
            yield test("{0} is false", values == 0, 2)
        return
    if term.kind in TIMES[:3] and term.column:
        clock, step = ("current_date", _DAY) if term.kind == "date" else ("now()", 1)
        if (ahead := values > (now := time.time() // step * step)).any() and (values <= now).any():
            yield test(f"{{0}} > {clock}", ahead, 2.5, "active", "valid", "upcoming", "scheduled")
            yield test(f"{{0}} <= {clock}", values <= now, 2.5, "expired", "overdue", "published")
    if term.kind not in ("number", "text"):
        return
    if term.words & _BITS and term.column and is_whole(term.column) and not term.is_id:
        numbers = np.clip(term.or_zero.values, 0, 2**_MOST_BITS - 1).astype(int)
        for bit in (1 << place for place in range(int(numbers.max()).bit_length())):
            yield test(f"{{0}} & {bit} > 0", numbers & bit > 0, 4)
            yield test(f"{{0}} & {bit} = 0", (numbers & bit == 0) & ~term.nulls, 4)
    if is_a_sort(term):
        for value in sorted(term.counts):
            yield one_of(term, [value])
            if (nulls or len(term.counts) > 2) and not is_a_grade(term.words):
                yield one_of(term, [value], negated=True)
    elif (values == (blank := "" if term.kind == "text" else 0)).any():
        yield one_of(term, [blank])
        yield one_of(term, [blank], negated=True)
    if term.kind == "text" and not (term.is_id or is_a_sort(term)):
        for value, times in term.counts.most_common(FEW_VALUES):
            if times >= max(5, len(values) / 50) and 0 < len(value) <= _LONGEST_VALUE:
                yield one_of(term, [value])
    if term.is_amount:
        yield test("{0} > 0", values > 0, 1.9)
        yield test("{0} < 0", values < 0, 2.5)
        yield test("{0} <= 0", values <= 0, 2.5)
        yield test("{0} > 1", values > 1, 3)
        if term.aggregate == "count(*)":
            yield one_of(term, [1])


def is_a_sort(term: Term) -> bool:
    """Whether it holds a few labels, each of several rows."""
    if term.is_amount and (
        term.aggregate or (term.column and is_a_measure(words(term.column.name)))
    ):
        return False
    if not (term.kind == "text" or term.whole) or not 0 < len(counts := term.counts) <= FEW_VALUES:
        return False
    label = not term.is_id or bool(term.words & {"type", "kind", "status", "state", "role"})
    short = term.kind != "text" or max(map(len, counts)) <= _LONGEST_VALUE
    return label and short and 3 * len(counts) <= counts.total()


def one_of(term: Term, values: Sequence[object], negated: bool = False) -> Condition:
    passes = reduce(operator.or_, (term.values == value for value in values))
    listed, nulls = ", ".join(constant(value, term.kind) for value in values), term.has_nulls
    if not negated:
        template = "{0} in ({value})" if values[1:] else "{0} = {value}"
    elif values[1:]:
        template = "({0} in ({value})) is not true" if nulls else "{0} not in ({value})"
    else:
        template = "{0} is distinct from {value}" if nulls else "{0} <> {value}"
    names = tuple(word for value in values if isinstance(value, str) for word in words(value))
    cost = 2 * len(values) + 0.3 * negated
    strict = not (negated and nulls)
    return Condition(
        template, (term,), passes ^ negated, cost, listed, names, strict, values if negated else ()
    )


def comparisons(one: Term, other: Term, own: bool = False) -> Iterator[Condition]:
    """Of two ids or texts: whether they are the same. Of two times or numbers: which is greater."""
    if one.kind not in ("number", "text", *TIMES) or not one.could_equal(other):
        return
    times = one.is_a_time and other.is_a_time
    marks = any(t.words & (MARKS | _LIMITS) and (times or not t.is_amount) for t in (one, other))
    if not (one.is_like(other) or one.means & other.means or marks) or one.sql == other.sql:
        return
    known = ~(one.nulls | other.nulls)
    same = (one.values == other.values) & known
    if (one.is_id or (one.kind == "text" and not one.in_document)) and same.any():
        cost = 1 if one.is_id else 1.5  # a first post is told by its id, and not by its subject
        yield Condition("{0} = {1}", (one, other), same, cost)
        yield Condition("{0} is distinct from {1}", (one, other), ~same, cost + 1, strict=False)
    if own and one.is_amount and same.any():
        yield Condition("{0} = {1}", (one, other), same, 3)
    if one.kind != "text" and (marks or (own and not one.is_id and same.any())):
        yield from ordered(one, other)


def in_order(theirs: Term, sign: str, ours: Term) -> Condition:
    """Of a sibling's place and the row's own."""
    passes, names = (
        _COMPARISONS[sign](theirs.values, ours.values),
        LATER if sign == ">" else _RUNNING,
    )
    return Condition(f"{{0}} {sign} {{1}}", (theirs, ours), passes, 1, names=names)


def ordered(one: Term, other: Term) -> Iterator[Condition]:
    """Which of two is the greater."""
    for sign, compare in _COMPARISONS.items():
        yield Condition(f"{{0}} {sign} {{1}}", (one, other), compare(one.values, other.values), 3)
