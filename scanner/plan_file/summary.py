"""What a plan would do to each column. Memory does not grow with the number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from scanner.db.scratch import Magnitudes
from scanner.plan.tables import Column
from scanner.plan_file.lines import Row

_EXAMPLES = 3
Change = Decimal | timedelta


@dataclass
class ColumnSummary:
    column: str | None  # None for an entry that only says which rows there should be
    rows: int = 0  # with the inserts and deletes
    inserts: int = 0
    deletes: int = 0
    nulled: int = 0
    # Expected less stored, ranked without the sign. Only numbers and times have them.
    smallest: Change | None = None
    median: Change | None = None
    largest: Change | None = None


@dataclass
class EntrySummary:
    """Of one entry, over all its tenants."""

    profile: str
    source: str
    left_out: str | None = None  # why none of its rows can be planned
    examined: int = 0
    rows: int = 0
    # Those that are not in the plan.
    guarded: int = 0
    reported: int = 0
    changing: int = 0
    skipped: int = 0
    too_long: int = 0
    not_compared: int = 0
    columns: dict[str | None, ColumnSummary] = field(default_factory=dict)
    examples: list[Row] = field(default_factory=list)


class Summing:
    """Fills one entry's summary in."""

    def __init__(self, summary: EntrySummary) -> None:
        self.summary, self._changes = summary, Magnitudes()
        self._times: set[str] = set()

    def add(self, rows: Sequence[Row], columns: Sequence[Column]) -> None:
        summary = self.summary
        summary.rows += len(rows)
        summary.examples += rows[: _EXAMPLES - len(summary.examples)]
        for column in columns:
            self._add_column(column, rows)
        if not columns:
            self._count(None, rows)

    def finish(self) -> None:
        for name, column in self.summary.columns.items():
            if name is not None and (ranked := self._changes.least_median_greatest(name)):
                column.smallest, column.median, column.largest = (
                    timedelta(seconds=float(each)) if name in self._times else each
                    for each in ranked
                )

    def close(self) -> None:
        self._changes.close()

    def _add_column(self, column: Column, rows: Sequence[Row]) -> None:
        name, changes = column.name, []
        rows = [row for row in rows if name in row.stored or name in row.expected]
        self._count(name, rows)
        for row in rows:
            if row.kind != "wrong" or (stored := row.stored[name]) is None:
                continue
            if (expected := row.expected[name]) is None:
                self.summary.columns[name].nulled += 1
            elif (change := _difference(column, stored, expected)) is not None:
                changes.append(change)
        self._changes.add(name, changes)
        if column.category == "D":
            self._times.add(name)

    def _count(self, name: str | None, rows: Sequence[Row]) -> None:
        if rows:
            counts = self.summary.columns.setdefault(name, ColumnSummary(name))
            counts.rows += len(rows)
            counts.inserts += sum(row.kind == "missing" for row in rows)
            counts.deletes += sum(row.kind == "extra" for row in rows)


def _difference(column: Column, stored: str, expected: str) -> Decimal | None:
    """In seconds for a time. None for other types, and for values such as NaN and infinity."""
    try:
        if column.category == "N":
            change = Decimal(expected) - Decimal(stored)
            return change if change.is_finite() else None
        if column.category == "D":
            span = datetime.fromisoformat(expected) - datetime.fromisoformat(stored)
            return Decimal(str(span.total_seconds()))
    except (ArithmeticError, ValueError):
        pass
    return None
