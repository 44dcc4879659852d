"""Numbers that add several things up, each with its weight: `credits - debits`, `lines + shipping`.

The things are the row's own numbers, its parent's, and counts and sums of its children.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from scanner.discover import families
from scanner.discover.filters import filters
from scanner.discover.formulas import Filter, Read
from scanner.discover.found import Found
from scanner.discover.links import Links
from scanner.discover.names import words
from scanner.discover.paths import Path
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Row, Sample, kind_of
from scanner.discover.shapes.fit import Fit, sameness
from scanner.discover.trial import Trial
from scanner.discover.weights import weights_for
from scanner.plan.tables import Column

# A fit takes time, so it is tried only where the name speaks of something that was worked out.
_WORKED_OUT = {
    *("total", "subtotal", "sum", "balance", "net", "gross", "due", "outstanding", "remaining"),
    *("available", "stock", "allocated", "reserved", "used", "usage", "score", "point", "karma"),
    *(
        "reputation",
        "rating",
        "rank",
        "vote",
        "count",
        "cnt",
        "num",
        "incl",
        "excl",
        "tax",
        "hand",
        "version",
    ),
}
_ROWS, _ROWS_FOR_A_TERM = 150, 3
_MOST_OWN, _MOST_OF_A_PATH, _MOST_TOGETHER, _MOST_PATHS = 10, 5, 24, 8
_MOST_TERMS, _MOST_SORTS, _MOST_WRONG = 5, 6, 0.25
_MOST_SCANNED = 20_000  # rows of a child with no index
_DOUBT = "its weights were worked out from the numbers alone"


@dataclass(frozen=True, eq=False)
class _Term:
    sql: str  # an aggregate, if it has a path to children
    values: Mapping[Row, Any]
    reads: frozenset[Read] = frozenset()
    path: Path | None = None


_Blend = list[tuple[float, _Term]]


def may_be_a_blend(sample: Sample, column: Column, links: Links) -> bool:
    number = kind_of(column) == "number" and not links.identifies(sample, column)
    return number and len(sample.counts[column]) > 3 and bool(_WORKED_OUT & {*words(column.name)})


async def blends(
    sample: Sample,
    columns: Sequence[Column],
    paths: Sequence[Path],
    trial_of: Callable[[Path], Trial],
    links: Links,
) -> list[Found]:
    """At most one for each column."""
    if not columns:
        return []
    own, plain, sorted_out = _own_terms(sample, links), [], []
    near = [p for p in paths if len(p.hops) == 1 and p.last.link.named and not p.day]
    cheap = [p for p in near if p.indexed or p.last.sample.size <= _MOST_SCANNED]
    for path in cheap[:_MOST_PATHS]:
        with suppress(Unreadable):  # the path has been listed as not examined
            whole, by_sort = await _terms_along(path, trial_of(path), links)
            plain.append(whole)
            sorted_out += by_sort
    everything = [term for terms in plain for term in terms][:_MOST_TOGETHER]
    constant = _Term("", dict.fromkeys(sample.rows, 1))
    found = []
    for column in columns:
        others = [term for term in own if (sample, column) not in term.reads][:_MOST_OWN]
        groups = [others, *(others + terms for terms in plain), *sorted_out, others + everything]
        fits = (_fitted(sample, column, [*terms, constant]) for terms in groups if terms)
        if best := min(filter(None, fits), key=lambda f: (f.drifted, len(f.formula)), default=None):
            found.append(best)
    return found


def _own_terms(sample: Sample, links: Links) -> list[_Term]:
    terms = []
    for column, held in sample.values.items():
        amount = kind_of(column) == "number" and not links.identifies(sample, column)
        if amount and len(sample.counts[column]) > 1:
            name = f"{sample.table.alias}.{column.quoted}"
            values = {row: value or 0 for row, value in zip(sample.rows, held, strict=True)}
            sql = name if column.not_null else f"coalesce({name}, 0)"
            terms.append(_Term(sql, values, frozenset({(sample, column)})))
    return terms


async def _terms_along(
    path: Path, trial: Trial, links: Links
) -> tuple[list[_Term], list[list[_Term]]]:
    """Its counts and sums. And for each of those and each column of few values: one for each."""
    hop = path.last
    amounts = [c for c in families.Setting(path, [], links).amounts if kind_of(c) == "number"]
    calls: dict[str, Column | None] = {"count(*)": None} if path.down else {}
    calls |= {f"sum({hop.of(column)})": column for column in amounts[:_MOST_OF_A_PATH]}
    by_column: dict[Read, list[Filter]] = defaultdict(list)
    for each in filters(path) if path.down else ():
        if each.is_one_sort:
            by_column[each.reads].append(each)
    sorts = [some for some in by_column.values() if len(some) > 1][:_MOST_SORTS]
    if not calls:
        return [], []
    read = await trial.totals(list(calls), [each for some in sorts for each in some], _ROWS)

    def term(call: str, only: Filter | None = None) -> _Term:
        column, sql = calls[call], f"{call} filter (where {only.sql})" if only else call
        reads = {*path.reads, *([only.reads] if only else [])}
        if column:
            reads.add((hop.sample, column))
            sql = f"coalesce({sql}, 0)" if path.down else hop.of(column)
        return _Term(sql, read[call, only], frozenset(reads), path)

    by_sort = [[term(call, each) for each in some] for some in sorts for call in calls]
    return [term(call) for call in calls], by_sort


def _fitted(sample: Sample, column: Column, terms: Sequence[_Term]) -> Found | None:
    terms = [term for term in terms if (sample, column) not in term.reads]
    held = dict(zip(sample.rows, sample.values[column], strict=True))
    rows = [row for row in sample.rows[:_ROWS] if all(_is_number(t.values.get(row)) for t in terms)]
    rows = [row for row in rows if _is_number(held[row])]
    if len(rows) < _ROWS_FOR_A_TERM * len(terms) + 10:
        return None
    stored: list[Any] = [held[row] for row in rows]
    numbers = [[term.values[row] for row in rows] for term in terms]
    weights = weights_for(stored, numbers)
    for blend in _roundings(weights, terms):
        if not _is_worth_saying(blend):
            continue
        fit = Fit(column, stored, [sum(w * t.values[row] for w, t in blend) for row in rows])
        if fit.drifted <= _MOST_WRONG and fit.convincing and _each_matters(blend, fit, rows):
            return Found(
                sample,
                column,
                _formula(blend),
                fit.agreed,
                len(fit.wrong),
                len(rows),
                fit.drifted,
                frozenset().union(*(term.reads for _, term in blend)),
                doubts=[_DOUBT],
            )
    return None


def _is_number(value: Any) -> bool:
    return value is not None and abs(value) < 1e15  # which NaN is not


def _roundings(weights: Sequence[float], terms: Sequence[_Term]) -> Iterator[_Blend]:
    """The roundest first."""
    for places in range(4):
        rounded = [round(weight, places) for weight in weights]
        yield [(weight, term) for weight, term in zip(rounded, terms, strict=True) if weight]


def _is_worth_saying(blend: _Blend) -> bool:
    """A plain copy, count or sum has been judged already, as has a sum of the row's own columns."""
    weights, terms = [weight for weight, _ in blend], [term for _, term in blend if term.sql]
    if not terms or len(blend) > _MOST_TERMS or weights == [1]:
        return False
    if {*weights} == {1} and len({term.reads for term in terms}) == 1 and terms[0].path:
        return False  # one sum, taken sort by sort
    plain = len(terms) == len(blend) <= 3 and all(abs(weight) == 1 for weight in weights)
    return not plain or any(term.path for term in terms)


def _each_matters(blend: _Blend, fit: Fit, rows: Sequence[Row]) -> bool:
    """It must fit the rows in which a term makes a difference, or that term only fits drift."""
    same = sameness(fit.column)
    for weight, term in blend:
        pairs = enumerate(zip(rows, fit.expected, strict=True))
        changed = [n for n, (row, it) in pairs if not same(it, it - weight * term.values[row])]
        if not fit.holds_in(changed):
            return False
    return True


def _formula(blend: _Blend) -> str:
    """The terms of one path share a subquery."""
    by_path: dict[Path | None, list[tuple[float, str]]] = defaultdict(list)
    for weight, term in blend:
        by_path[term.path].append((weight, term.sql))
    parts = by_path.pop(None, [])
    for path, its in by_path.items():
        assert path is not None
        sign = 1 if any(weight > 0 for weight, _ in its) else -1
        total = _added([(sign * weight, sql) for weight, sql in its])
        parts.append((sign, f"(select {total} from {path.tables} where {path.joined})"))
    return _added(parts)


def _added(parts: Sequence[tuple[float, str]]) -> str:
    text = ""
    for weight, sql in sorted(parts, key=lambda part: (not part[1], part[0] < 0)):
        size = f"{abs(weight):.3f}".rstrip("0").rstrip(".")
        product = size if not sql else sql if size == "1" else f"{size} * {sql}"
        text += f" {'-' if weight < 0 else '+'} {product}"
    return text.removeprefix(" + ").strip()
