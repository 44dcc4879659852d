"""Where a source's findings lie: in time if a column tells it, and otherwise along the key.

A sample cuts the table into slices of about as many rows. Every finding is then counted in its
slice, a batch at a time, so memory does not grow with their number.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.tables import TIMESTAMPTZ, Column

SQL = queries("report")
RowKey = Mapping[str, str | None]
_SLICES = 40
_BLOCKS_READ, _BLOCKS_SORTED = 3000, 200
_TIMES = ("date", "timestamp without time zone", TIMESTAMPTZ)
_CREATED = re.compile(
    r"(?i)(created|inserted|creation|create|added)_?(at|on|date|time|ts)?|date_?(created|joined)"
)


@dataclass
class Chart:
    key: Key
    axis: Column
    edges: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)  # of findings, in each slice
    first: str | None = None  # the least value of the axis that has a finding
    last: str | None = None

    @classmethod
    async def of(cls, tx: Transaction, key: Key, *, rows_exist: bool) -> "Chart":
        """An empty chart. A row that is missing has no time of creation to be drawn at."""
        times = [column for column in key.columns if column.type in _TIMES]
        if rows_exist and key.table.readable and key.table.ordered_by(_names(key)):
            columns = key.table.columns.values()
            times += [c for c in columns if c.type in _TIMES and _CREATED.fullmatch(c.name)]
        chart = cls(key, [*times, *key.columns][0])
        blocks = max(await tx.value(SQL["blocks"], table=key.table.oid), 1)
        chart.edges = await tx.value(
            chart._filled(SQL["edges"]),
            fractions=[n / _SLICES for n in range(_SLICES + 1)],
            percent=min(100, 100 * _BLOCKS_READ / blocks),
            thinning=_BLOCKS_SORTED / min(blocks, _BLOCKS_READ),
        )
        chart.counts = [0] * (len(chart._inner) + 1)
        return chart

    async def add(self, tx: Transaction, keys: Sequence[RowKey]) -> None:
        if self.axis in self.key.columns:
            found, texts = SQL["given"], [key[self.axis.name] for key in keys]
        else:
            fields = (
                f"cast(scanner_text::jsonb ->> {n} as {term.type})"
                for n, term in enumerate(self.key.terms)
            )
            row = ", ".join(term.sql for term in self.key.terms)
            found = SQL["looked_up"].format(row=f"({row})", fields=", ".join(fields))
            names = _names(self.key)
            texts = [json.dumps([key[name] for name in names]) for key in keys]
        slices, self.first, self.last = await tx.row(
            self._filled(SQL["placed"].format(found=found)),
            texts=texts,
            inner=self._inner,
            ends=[end for end in (self.first, self.last) if end is not None],
        )
        for number in slices:
            self.counts[number] += 1

    @property
    def is_even(self) -> bool:
        """Whether the slices are of a size. Rows that share a value cannot be parted."""
        return len(self.edges) > _SLICES

    @property
    def _inner(self) -> list[str]:
        """Where each slice but the first begins."""
        return self.edges[1:-1] if self.is_even else self.edges[1:]

    @property
    def in_time(self) -> bool:
        return self.axis.type in _TIMES

    @property
    def shape(self) -> str:
        """Where the findings lie, in words that follow "They are"."""
        held = [n for n, count in enumerate(self.counts) if count]
        slices = len(self.counts)
        start, end = held[0] / slices, (held[-1] + 1) / slices
        if not self.is_even or (end - start > 0.8 and len(held) < 5):
            return f"in {len(held)} of {slices} parts of the table"
        if end - start > 0.8:
            return "spread through the table"
        part = f"{end - start:.0%} of the table"
        if end == 1:
            return f"in roughly the {'newest' if self.in_time else 'last'} {part}"
        if start == 0:
            return f"in roughly the {'oldest' if self.in_time else 'first'} {part}"
        return f"within roughly {part}"

    def label(self, text: str) -> str:
        """A time is given to the day, unless the whole table is of one day."""
        if not self.in_time or not re.fullmatch(r"\d{4}-[\d :.+-]+", text):
            return text
        return text[:19] if self.edges[0][:10] == self.edges[-1][:10] else text[:10]

    def _filled(self, statement: Sql) -> Sql:
        return statement.format(
            table=self.key.table.name,
            axis=self.axis.quoted,
            type=self.axis.type,
            text=self.axis.text("scanner_at"),
            collation='collate "default"' if self.axis.category == "S" else "",
        )


def _names(key: Key) -> list[str]:
    return [column.name for column in key.columns]
