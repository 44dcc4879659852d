"""What compound formulas are made of: some SQL, and what it gives for each of some rows."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scanner.db.sql import literal
from scanner.discover.formulas import Read
from scanner.discover.paths import Path
from scanner.discover.sample import Sample, kind_of
from scanner.discover.stems import stems
from scanner.plan.tables import Column

# Texts and documents are objects, with None for NULL. All else is floats, with NaN for NULL.
Values = NDArray[Any]
Mask = NDArray[np.bool_]
TIMES = ("timestamp with time zone", "timestamp without time zone", "date", "interval")
_SHORT = {TIMES[0]: "timestamptz", TIMES[1]: "timestamp"}
_FIRST_SECOND, _LAST_SECOND = -62135596800, 253402300799  # of the years 1 and 9999
FEW_VALUES, MANY_VALUES = 16, 30
LONGEST_TEXT = 3000  # that is read, unless it is a JSON document
_GENERAL = stems(("id", "at", "on", "time", "date", "last"))


def term_kind(column: Column) -> str | None:
    """Terms of one kind can be compared."""
    if column.is_array:
        return "array"
    if column.type in ("json", "jsonb"):
        return "json"
    kind = kind_of(column)
    return kind if kind in (None, "number", "boolean", *TIMES) else "text"


def fetching(sql: str, kind: str, longest: int) -> str:
    if kind in TIMES:
        return f"extract(epoch from {sql})::float8"
    if kind in ("json", "array"):
        return f"left(to_jsonb({sql})::text, {longest})"
    if kind == "text":
        return f"left(({sql})::text, {longest})"
    return sql if kind == "boolean" else f"({sql})::float8"


def as_values(fetched: Iterable[object], kind: str) -> Values:
    return np.array(list(fetched), object if kind in ("text", "json", "array") else float)


def nulls_of(values: Values) -> Mask:
    return np.asarray(values == None if values.dtype == object else np.isnan(values))  # noqa: E711


def spread(values: Values, places: Values) -> Values:
    """The values at these places, and NULL for the place -1."""
    null = None if values.dtype == object else np.nan
    return np.asarray(np.append(values, np.array([null], values.dtype))[places])


@dataclass(eq=False)  # not frozen, which would slow the making of so many
class Term:
    sql: str
    kind: str
    values: Values
    reads: frozenset[Read] = frozenset()
    words: frozenset[str] = frozenset()  # that a column which holds it might be called by
    cost: float = 0  # in bits: how much evidence it takes to have chosen this among its like
    paths: frozenset[Path] = frozenset()
    loose: bool = False  # it needs brackets to be an operand
    is_id: bool = False
    means: frozenset[Sample] = frozenset()  # the tables whose ids it is known to hold
    column: Column | None = None  # if its values are simply those of a column
    in_document: bool = False
    windowed: bool = False  # it sums up a window of time
    no_habit: bool = False  # columns of one row that merely go together would hardly fit it
    cut_out: bool = False  # of a longer text, which may as well have been put together from it
    # A summary of rows, less its FROM and WHERE, so that those of one path can share them.
    aggregate: str | None = field(default=None, repr=False)

    @property
    def operand(self) -> str:
        return f"({self.sql})" if self.loose else self.sql

    @property
    def text(self) -> str:
        """SQL for it as text, which a uuid, an enum or a number is not."""
        plain = self.kind == "text" and (not self.column or self.column.category == "S")
        return self.operand if plain else f"{self.operand}::text"

    @cached_property
    def sideways(self) -> bool:
        return any(path.sideways for path in self.paths)

    @property
    def is_near(self) -> bool:
        """Whether it reads only the row, its own parents and its side tables."""
        return all(path.single and not path.hops[1:] for path in self.paths)

    @cached_property
    def nulls(self) -> Mask:
        return nulls_of(self.values)

    @cached_property
    def has_nulls(self) -> bool:
        return bool(self.nulls.any())

    @cached_property
    def listed(self) -> list[object]:
        """With None for NULL."""
        return list(np.where(self.nulls, None, self.values).tolist())  # type: ignore[call-overload]

    @cached_property
    def counts(self) -> Counter[Any]:
        """Without NULL."""
        return Counter(self.values[~self.nulls].tolist())

    @cached_property
    def varies(self) -> bool:
        if self.has_nulls:
            return not self.nulls.all()
        return bool((self.values != self.values[:1]).any())

    @cached_property
    def whole(self) -> bool:
        return self.kind == "number" and bool(((self.values % 1 == 0) | self.nulls).all())

    @cached_property
    def has_many_decimals(self) -> bool:
        """As what comes of a division has."""
        if not self.is_amount:
            return False
        return bool((abs(self.values - np.round(self.values, 4)) > 1e-7 * abs(self.values)).any())

    @property
    def is_amount(self) -> bool:
        return self.kind == "number" and not self.is_id

    @property
    def is_a_time(self) -> bool:
        """Also as seconds since 1970."""
        return self.kind in TIMES or any(self.column in sample.epochs for sample, _ in self.reads)

    @property
    def is_a_total(self) -> bool:
        """Whether it counts or adds up all the rows of a path."""
        return self.aggregate == "count(*)" or (self.aggregate or "").startswith("coalesce(sum(")

    def holding(self, source: "Term") -> "Term":
        """The same, for one that only hands on the values of another."""
        return replace(
            self,
            is_id=source.is_id,
            means=source.means,
            column=source.column,
            in_document=source.in_document,
        )

    def could_equal(self, other: "Term") -> bool:
        """The ids of two tables, or an id and an amount, are equal only by chance."""
        if self.kind != other.kind:
            return False
        if self.means and other.means:
            return not self.means.isdisjoint(other.means)
        if self.kind == "number" and self.is_id != other.is_id:
            return self.in_document or other.in_document or self.is_like(other)
        return not (self.kind == "number" and self.is_id) or self.is_like(other)

    def is_like(self, other: "Term") -> bool:
        return bool(self.stems & other.stems - _GENERAL)

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.words)

    @cached_property
    def or_zero(self) -> "Term":
        if not self.has_nulls:
            return self
        values = np.where(self.nulls, 0, self.values)
        return replace(self, sql=f"coalesce({self.sql}, 0)", values=values, loose=False)

    @property
    def zeroed(self) -> "Term":
        """`or_zero` as a formula of its own, which has to be paid for."""
        return replace(self.or_zero, cost=self.cost + 1, column=None, aggregate=None)


def combined(
    sql: str,
    kind: str,
    values: Values,
    parts: Iterable[Term],
    cost: float = 0,
    words: Iterable[str] = (),
    loose: bool = True,
) -> Term:
    """A term that is made of others. `cost` and `words` are added to theirs."""
    parts = list(parts)
    return Term(
        sql,
        kind,
        values,
        frozenset().union(*(part.reads for part in parts)),
        frozenset(words).union(*(part.words for part in parts)),
        cost + sum(part.cost for part in parts),
        frozenset().union(*(part.paths for part in parts)),
        loose,
    )


def constant(value: object, kind: str) -> str:
    """SQL for a value that a term has."""
    if value is None or value != value:
        return "null"
    if isinstance(value, str):
        return literal(value)
    if kind == "boolean":
        return "true" if value else "false"
    if kind in TIMES[:3]:
        return literal(_written_time(float(str(value)), kind)) + f"::{_SHORT.get(kind, kind)}"
    return f"{value:.15g}"


def _written_time(seconds: float, kind: str) -> str:
    if math.isinf(seconds):
        return "infinity" if seconds > 0 else "-infinity"
    moment = datetime(1970, 1, 1, tzinfo=UTC if kind == TIMES[0] else None)
    moment += timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))
    return str(moment.date() if kind == "date" else moment)


def mixing(rows: int) -> Values:
    """Weights under which two lists of numbers have the same total only if they are the same."""
    return np.asarray(np.sqrt(np.arange(2, rows + 2) + 0.37) % 1 + 0.5)
