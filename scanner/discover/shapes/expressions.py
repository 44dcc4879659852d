"""The formulas over a row's own columns that could give one of them."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, combinations, permutations, product
from typing import Any

from scanner.discover.candidates import Side
from scanner.discover.names import is_a_setting, is_a_stamp, is_reference, words
from scanner.discover.passwords import holds_secrets
from scanner.discover.sample import LONGEST_TEXT, Sample, is_whole, kind_of
from scanner.discover.shapes import clues
from scanner.discover.shapes.expression import UNKNOWN, Expression, Family, in_a_template
from scanner.discover.shapes.subject import Subject
from scanner.discover.shapes.texts import text_expressions
from scanner.plan.tables import TIMESTAMPTZ, Column

_MOST_PAIRED, _MOST_IN_THREES, _MOST_STATES = 16, 8, 12
_MOMENTS = (TIMESTAMPTZ, "timestamp without time zone")
_BIGINT, _FOR_A_CLUE = 20, 9
PERMISSIONS = {
    *("admin", "administrator", "superuser", "staff", "moderator", "permission", "allowed"),
    *("enabled", "disabled", "notify", "may", "access", "required"),
}


def expressions(subject: Subject, target: Column, rows: Sequence[int]) -> Iterator[Expression]:
    """Those that could give this column, from the columns that have to do with it in these rows.

    In a wide table, they read the columns nearest to it.
    """
    sample, kind, few = subject.sample, kind_of(target), rows[:_FOR_A_CLUE]
    place = {name: n for n, name in enumerate(sample.table.columns)}
    others = [column for column in subject.varied if column != target]

    def nearest(columns: Sequence[Column], most: int = _MOST_PAIRED) -> list[Column]:
        near = sorted(columns, key=lambda c: abs(place[c.name] - place[target.name]))[:most]
        return [column for column in columns if column in near]

    plain = [column for column in others if not subject.links.identifies(sample, column)]
    texts = nearest([column for column in others if kind_of(column) == "text"])
    numbers = nearest([column for column in subject.amounts if column != target])
    values = sample.counts[target].keys() - {None}
    if kind == "boolean" or (is_whole(target) and values == {0, 1}):
        if not (is_a_setting(target.name) or PERMISSIONS.intersection(words(target.name))):
            compared = clues.compared(sample, target, nearest(numbers, _MOST_IN_THREES))
            for flag in _flags(sample, others, numbers, compared):
                cast = f"({flag.template})::integer"
                yield flag if kind == "boolean" else replace(flag, template=cast)
        return
    if kind == "text":
        yield from text_expressions(sample, target, texts, few)
    if kind == "date":
        yield from _dates([column for column in others if column.type in _MOMENTS])
    if is_whole(target):
        yield from _calendar([column for column in others if column.type in (*_MOMENTS, "date")])
        yield from _lengths(texts, [c for c in sample.table.columns.values() if c.is_array])
    if kind == "number":
        clue = clues.Arithmetic(sample, target, rows)
        pairs, threes = clue.pairs(numbers), clue.threes(nearest(numbers, _MOST_IN_THREES))
        for each in chain(*map(_pairs, pairs), *map(_threes, threes)):
            yield each
            if any(None in sample.counts[column] for column in each.reads):
                yield _null_as_zero(each)
        yield from _ratios(clue.ratios(numbers), target)
    alike = nearest([column for column in plain if kind_of(column) == kind])
    yield from _picks(sample, clues.picked(sample, target, alike, few), target)


def _dates(moments: Sequence[Column]) -> Iterator[Expression]:
    for column in moments:
        local = Expression(Family.DATE, "{0}::date", (column,), lambda a: a[:10], 1.5)
        yield local
        if column.type == TIMESTAMPTZ:
            yield replace(local, template="({0} at time zone 'UTC')::date", cost=1)


def _calendar(moments: Sequence[Column]) -> Iterator[Expression]:
    parts: dict[str, Callable[[str], int]] = {
        "year": lambda a: int(a[:4]),
        "quarter": lambda a: (int(a[5:7]) + 2) // 3,
        "month": lambda a: int(a[5:7]),
        "week": lambda a: date.fromisoformat(a[:10]).isocalendar().week,
        "day": lambda a: int(a[8:10]),
        "isodow": lambda a: date.fromisoformat(a[:10]).isoweekday(),
        "dow": lambda a: date.fromisoformat(a[:10]).isoweekday() % 7,
        "hour": lambda a: int(a[11:13]),
    }
    for column, (part, compute) in product(moments, parts.items()):
        moment = "({0} at time zone 'UTC')" if column.type == TIMESTAMPTZ else "{0}"
        template = f"extract({part} from {moment})"
        names = ("weekday", "dow") if part.endswith("dow") else (part,)
        if (column.type, part) != ("date", "hour"):
            yield Expression(Family.CALENDAR, template, (column,), compute, 1.5, words=names)


def _lengths(texts: Sequence[Column], arrays: Sequence[Column]) -> Iterator[Expression]:
    def characters(text: str) -> object:
        return len(text) if len(text) < LONGEST_TEXT else UNKNOWN

    def octets(text: str) -> object:
        return len(text.encode()) if len(text) < LONGEST_TEXT else UNKNOWN

    for column in texts:
        yield Expression(Family.LENGTH, "length({0})", (column,), characters)
        yield Expression(
            Family.LENGTH, "octet_length({0})", (column,), octets, 1.1, True, ("byte",)
        )
    for column in arrays:
        yield Expression(Family.CARDINALITY, "cardinality({0})", (column,), lambda _: UNKNOWN)


def _times(a: Column, b: Column) -> str:
    """A product of two integers can overflow their type."""
    if not (is_whole(a) and is_whole(b)):
        return "{0} * {1}"
    return "{0}::numeric * {1}" if _BIGINT in (a.type_oid, b.type_oid) else "{0}::bigint * {1}"


def _pairs(numbers: Sequence[Column]) -> Iterator[Expression]:
    for a, b in combinations(numbers, 2):
        yield Expression(Family.SUM, "{0} + {1}", (a, b), operator.add)
        yield Expression(Family.PRODUCT, _times(a, b), (a, b), operator.mul)
    for pair in permutations(numbers, 2):
        yield Expression(Family.DIFFERENCE, "{0} - {1}", pair, operator.sub, 1.2)
        floored = "greatest({0} - {1}, 0)"
        yield Expression(Family.DIFFERENCE, floored, pair, lambda a, b: max(a - b, 0), 2)


def _threes(numbers: Sequence[Column]) -> Iterator[Expression]:
    for three in combinations(numbers, 3):
        yield Expression(Family.SUM, "{0} + {1} + {2}", three, lambda a, b, c: a + b + c, 2)
    for a, b in combinations(numbers, 2):
        times = _times(a, b)
        for c in (column for column in numbers if column not in (a, b)):
            yield Expression(
                Family.SUM, "{0} + {1} - {2}", (a, b, c), lambda a, b, c: a + b - c, 2.4
            )
            yield Expression(
                Family.DIFFERENCE, "{2} - {0} - {1}", (a, b, c), lambda a, b, c: c - a - b, 2.4
            )
            yield Expression(
                Family.PRODUCT, times + " - {2}", (a, b, c), lambda a, b, c: a * b - c, 2
            )
            yield Expression(
                Family.PRODUCT, times + " + {2}", (a, b, c), lambda a, b, c: a * b + c, 2
            )


def _null_as_zero(plain: Expression) -> Expression:
    slots = [
        f"{{{n}}}" if c.not_null else f"coalesce({{{n}}}, 0)" for n, c in enumerate(plain.reads)
    ]
    return replace(
        plain,
        template=plain.template.format(*slots),
        compute=lambda *values: plain.compute(*(value or 0 for value in values)),
        cost=plain.cost + 0.5,
        strict=False,
    )


def _ratios(pairs: Sequence[tuple[Column, Column]], target: Column) -> Iterator[Expression]:
    roundings: list[tuple[str, Callable[[float], float], float]] = [("{}", float, 1.5)]
    if is_whole(target):
        roundings = [("round({})", float, 1.5), ("trunc({})", math.trunc, 1.6)]
    elif "," not in target.type:  # a column with a scale of its own rounds what it is given
        roundings += [
            ("round({}, 1)", lambda ratio: round(ratio, 1), 2),
            ("round({}, 2)", lambda ratio: round(ratio, 2), 2),
        ]

    def divide(factor: int, rounded: Callable[[float], float]) -> Callable[..., float]:
        return lambda a, b: rounded(factor * a / b)

    for pair in pairs:
        for factor, times in ((1, ""), (100, "100 * ")):
            ratio = times + "{0}::numeric / nullif({1}, 0)::numeric"
            for around, rounded, cost in roundings:
                template = around.format(ratio)
                yield Expression(Family.RATIO, template, pair, divide(factor, rounded), cost)


def _picks(
    sample: Sample, pairs: Sequence[tuple[Column, Column]], target: Column
) -> Iterator[Expression]:
    def pick(function: str, choose: Callable[..., Any], *pair: Column, cost: float) -> Expression:
        def compute(a: Any, b: Any) -> Any:
            return b if a is None else a if b is None else choose(a, b)

        return Expression(Family.PICK, function + "({0}, {1})", pair, compute, cost, strict=False)

    for a, b in pairs:
        for first, second in ((a, b), (b, a)):
            if None in sample.counts[first]:
                yield pick("coalesce", lambda one, _: one, first, second, cost=1)
        if target.category in "ND":
            yield pick("greatest", max, a, b, cost=1.2)
            yield pick("least", min, a, b, cost=1.2)


def _flags(
    sample: Sample,
    others: Sequence[Column],
    numbers: Sequence[Column],
    compared: Sequence[tuple[Column, Column]],
) -> Iterator[Expression]:
    def flag(template: str, compute: Callable[..., bool], cost: float, *of: Column) -> Expression:
        return Expression(Family.FLAG, template, of, compute, cost)

    def state(column: Column, value: str) -> Iterator[Expression]:
        constant = in_a_template(value)
        equal = flag(f"{{0}} = {constant}", lambda a: bool(a == value), 1.2, column)
        yield replace(equal, words=words(value))
        yield flag(f"{{0}} <> {constant}", lambda a: bool(a != value), 1.6, column)

    for column in others:
        counts = sample.counts[column]
        if None in counts and not is_a_stamp(column.name):
            yield replace(flag("{0} is null", lambda a: a is None, 1, column), strict=False)
            yield replace(flag("{0} is not null", lambda a: a is not None, 1, column), strict=False)
        elif 0 in counts and is_whole(column) and is_reference(column.name):
            yield replace(flag("{0} > 0", lambda a: bool(a > 0), 1.1, column), strict=False)
            yield replace(flag("{0} = 0", lambda a: a == 0, 1.2, column), strict=False)
        labels = column.category in "SE" and not holds_secrets(sample, column)
        if labels and len(counts) <= _MOST_STATES and not Side(sample, (column,)).is_drawn:
            for value in sorted(str(value) for value in counts if value is not None):
                yield from state(column, value)
        elif kind_of(column) == "text" and "" in counts:
            yield from state(column, "")
    for column in numbers:
        yield flag("{0} > 0", lambda a: bool(a > 0), 1.1, column)
        yield flag("{0} = 0", lambda a: bool(a == 0), 1.2, column)
    for pair in compared:
        yield flag("{0} = {1}", operator.eq, 2, *pair)
        for one, other in (pair, pair[::-1]):
            yield flag("{0} >= {1}", operator.ge, 2.1, one, other)
            yield flag("{0} > {1}", operator.gt, 2.2, one, other)
