"""The formulas over a row's own columns, each in SQL and in Python.

Python only picks the few that are worth a statement. PostgreSQL's answer decides.
"""

import hashlib
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from functools import partial
from itertools import chain, combinations, permutations, product
from typing import Any

from scanner.db.sql import literal
from scanner.discover.names import is_a_setting, is_secret, words
from scanner.discover.sample import LONGEST_TEXT, Sample, is_whole, kind_of
from scanner.discover.shapes import clues
from scanner.discover.shapes.subject import Subject
from scanner.plan.tables import TIMESTAMPTZ, Column

UNKNOWN = object()  # what Python gives where the sample does not hold enough to tell
_MOST_PAIRED, _MOST_IN_THREES, _MOST_STATES = 16, 8, 12
_MOMENTS = (TIMESTAMPTZ, "timestamp without time zone")
_BIGINT, _FOR_A_CLUE = 20, 9
_SEPARATORS = (" ", "", ", ", "-", "_", "/", ":", ".", "@", " - ")
_COMPACTED = (("{0}", "0-9"), ("{0}", "0-9+"), ("lower({0})", "a-z0-9"))  # and what each keeps
_LONGEST_NUMBER = 4  # digits, that two texts have in common by habit
PERMISSIONS = {
    *("admin", "administrator", "superuser", "staff", "moderator", "permission", "allowed"),
    *("enabled", "disabled", "notify", "may", "access", "required"),
}


class Family(Enum):
    """Each with the words that a column which holds such a value is called by."""

    CASE = "lower lowercase lc upper uppercase normalized normalised canonical clean folded ci"
    TRIM = "trim trimmed stripped normalized normalised clean digit compact"
    SLUG = "slug"
    JOINED = "full fullname qualified combined search"
    PART = "ext extension suffix prefix initial letter domain short"
    LENGTH = "length len size char character byte"
    HASH = "md5 sha256 hash digest checksum etag"
    DATE = "day"
    CALENDAR = "year month week quarter"
    CARDINALITY = "count num number total size length cnt"
    PICK = "effective max min greatest least latest earliest highest lowest"
    SUM = "total sum gross combined"
    PRODUCT = "total subtotal amount area volume extended tax vat discount"
    DIFFERENCE = "remaining left balance available outstanding due diff delta profit net score"
    RATIO = "percent percentage pct ratio avg average mean per progress rate"
    FLAG = ""

    @property
    def reversible(self) -> bool:
        """Whether the same rows would fit a formula for one of the columns that it reads."""
        return self in (Family.SUM, Family.PRODUCT, Family.DIFFERENCE, Family.RATIO)


TextFunction = tuple[Family, str, Callable[[str], object], float]  # with its SQL, and its cost


@dataclass(frozen=True, eq=False)
class Expression:
    family: Family
    template: str  # with `{0}` for the first column that it reads
    reads: tuple[Column, ...]
    compute: Callable[..., Any]
    cost: float = 1  # the lower, the simpler
    strict: bool = True  # it is NULL if any of its columns is
    words: tuple[str, ...] = ()  # what else a column that holds it might be called

    @property
    def sql(self) -> str:
        return self.template.format(*(column.quoted for column in self.reads))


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
    numbers = nearest([column for column in plain if kind_of(column) == "number"])
    values = sample.counts[target].keys() - {None}
    if kind == "boolean" or (is_whole(target) and values == {0, 1}):
        if not (is_a_setting(target.name) or PERMISSIONS.intersection(words(target.name))):
            compared = clues.compared(sample, target, nearest(numbers, _MOST_IN_THREES))
            for flag in _flags(sample, others, numbers, compared):
                cast = f"({flag.template})::integer"
                yield flag if kind == "boolean" else replace(flag, template=cast)
        return
    if kind == "text":
        hashed = {len(str(value)) for value in values} & {32, 64}
        yield from _texts(texts if hashed else clues.containing(sample, target, texts, few), values)
        for pair in permutations(clues.contained(sample, target, texts, few), 2):
            for between in _SEPARATORS:
                yield from _joined(pair, between)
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


def _texts(texts: Sequence[Column], values: set[object]) -> Iterator[Expression]:
    for column, (family, template, compute, cost) in product(texts, text_functions(values)):
        yield Expression(family, template, (column,), compute, cost)


def text_functions(values: set[object]) -> list[TextFunction]:
    """Those that could give these values from one text."""
    ways: list[TextFunction] = [
        (Family.CASE, "lower({0})", str.lower, 1),
        (Family.CASE, "upper({0})", str.upper, 1),
        (Family.TRIM, "trim({0})", str.strip, 1),
        (Family.CASE, "lower(trim({0}))", lambda a: a.strip().lower(), 2),
        (Family.CASE, "upper(trim({0}))", lambda a: a.strip().upper(), 2),
        (Family.PART, "substring({0} from '[.]([^./]+)$')", _extension, 2),
        (Family.PART, "substring({0} from '[.][^./]+$')", lambda a: f".{_extension(a)}", 2),
        (Family.PART, "lower(substring({0} from '[.]([^./]+)$'))", _lower_extension, 2.5),
        (Family.PART, "split_part({0}, '@', 2)", lambda a: a.partition("@")[2], 2),
        (Family.PART, "regexp_replace({0}, '[^/]+/?$', '')", partial(re.sub, "[^/]+/?$", ""), 2.5),
        (Family.PART, "upper(left({0}, 1))", lambda a: a[:1].upper(), 2.5),
    ]
    ways += slug_functions()
    for mark, n in product("/:.", (1, 2, 3)):
        part = f"split_part({{0}}, '{mark}', {n})"
        ways.append((Family.PART, part, partial(_part, mark, n), 2.6))
    lengths = sorted(len(str(value)) for value in values)
    usual = lengths[len(lengths) // 2]
    for length in dict.fromkeys((usual, lengths[-1])):
        if length < LONGEST_TEXT:
            ways.append((Family.PART, f"left({{0}}, {length})", partial(_left, length), 2))
    if 1 < lengths[0] == lengths[-1] < LONGEST_TEXT:
        ways += _short_forms(usual)
    for text, kept in _COMPACTED if usual > _LONGEST_NUMBER else ():
        only = f"regexp_replace({text}, '[^{kept}]', '', 'g')"
        ways.append((Family.TRIM, only, partial(_only, kept), 2.5))
    if usual == 32:
        ways.append((Family.HASH, "md5({0})", partial(_digest, "md5"), 1))
        ways.append((Family.HASH, "md5(lower({0}))", lambda a: _digest("md5", a.lower()), 2))
    if usual == 64:
        sha256 = "encode(sha256(convert_to({0}, 'UTF8')), 'hex')"
        ways.append((Family.HASH, sha256, partial(_digest, "sha256"), 1))
    return ways


def slug_functions() -> Iterator[TextFunction]:
    for mark in "-_":
        slug = f"trim(both '{mark}' from regexp_replace(lower({{0}}), '[^a-z0-9]+', '{mark}', 'g'))"
        yield Family.SLUG, slug, partial(_slug, mark), 2
        yield Family.SLUG, f"replace(lower({{0}}), ' ', '{mark}')", partial(_spaces_as, mark), 2.5


def _short_forms(length: int) -> list[TextFunction]:
    """Of a long id."""
    return [
        (Family.PART, f"right({{0}}, {length})", lambda a: a[-length:], 2.5),
        (Family.PART, f"upper(right({{0}}, {length}))", lambda a: a[-length:].upper(), 3),
        (Family.PART, f"upper(left({{0}}, {length}))", lambda a: a[:length].upper(), 3),
    ]


def _digest(name: str, text: str) -> object:
    if len(text) == LONGEST_TEXT:
        return UNKNOWN
    return hashlib.new(name, text.encode(), usedforsecurity=False).hexdigest()


def _slug(mark: str, text: str) -> str:
    return re.sub("[^a-z0-9]+", mark, text.lower()).strip(mark)


def _only(kept: str, text: str) -> str:
    return re.sub(f"[^{kept}]", "", text.lower())


def _spaces_as(mark: str, text: str) -> str:
    return text.lower().replace(" ", mark)


def _left(length: int, text: str) -> str:
    return text[:length]


def _part(mark: str, n: int, text: str) -> object:
    """A text with no such mark would only be a copy."""
    return "".join(text.split(mark)[n - 1 : n]) if mark in text else None


def _extension(name: str) -> str:
    return name.rpartition(".")[2]


def _lower_extension(name: str) -> str:
    return _extension(name).lower()


def _joined(pair: tuple[Column, ...], between: str) -> Iterator[Expression]:
    def join(*parts: str | None) -> str:
        return between.join(part for part in parts if part is not None)[:LONGEST_TEXT]

    template = f"{{0}} || '{between}' || {{1}}" if between else "{0} || {1}"
    yield Expression(Family.JOINED, template, pair, join, 2)
    if not all(column.not_null for column in pair):
        template = f"concat_ws('{between}', {{0}}, {{1}})"
        yield Expression(Family.JOINED, template, pair, join, 2.5, strict=False)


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
        constant = literal(value).replace("{", "{{").replace("}", "}}")
        equal = flag(f"{{0}} = {constant}", lambda a: bool(a == value), 1.2, column)
        yield replace(equal, words=words(value))
        yield flag(f"{{0}} <> {constant}", lambda a: bool(a != value), 1.6, column)

    for column in others:
        counts = sample.counts[column]
        if None in counts:
            yield replace(flag("{0} is null", lambda a: a is None, 1, column), strict=False)
            yield replace(flag("{0} is not null", lambda a: a is not None, 1, column), strict=False)
        if column.category in "SE" and len(counts) <= _MOST_STATES and not is_secret(column.name):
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
