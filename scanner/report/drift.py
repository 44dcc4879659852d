"""A source's findings, summed up as they come: how many, by how much, and a few examples."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from itertools import zip_longest
from os.path import commonprefix
from typing import NamedTuple

from scanner.check.findings import Finding
from scanner.plan.keys import Key
from scanner.report.chart import RowKey

_EXAMPLES = 5
_SHOWN, _LEAD = 100, 20  # characters of a value, and of those before the first that differs
_ZERO = Decimal(0)
Values = Mapping[str, str | None]


class Example(NamedTuple):
    kind: str
    key: RowKey
    stored: Values
    expected: Values
    detail: str | None  # of a rule or a hand-written check
    gap: Decimal

    @property
    def differences(self) -> list[tuple[str, str | None, str | None]]:
        """Each column with its two values. Long ones begin just before they first differ."""
        rows = []
        for name in self.stored or self.expected:
            one, other = self.stored.get(name), self.expected.get(name)
            shared = len(commonprefix([one or "", other or ""]))  # noqa: RUF071 (no paths)
            if one and other and shared > _SHOWN - _LEAD:
                one, other = _from(one, shared - _LEAD), _from(other, shared - _LEAD)
            rows.append((name, one, other))
        return rows


@dataclass
class ColumnDrift:
    rows: int = 0
    too_high: int = 0
    too_low: int = 0
    largest: Decimal = _ZERO
    net: Decimal = _ZERO

    def add(self, gap: Decimal) -> None:
        self.rows += 1
        self.too_high += gap > 0
        self.too_low += gap < 0
        self.largest = max(self.largest, abs(gap))
        self.net += gap


@dataclass
class Drift:
    key: Key  # of the findings' rows. For a hand-written check, that of the owners
    is_reference: bool
    keyless: bool  # its rows go by a hash, which tells a reader nothing
    kinds: Counter[str] = field(default_factory=Counter)
    columns: defaultdict[str, ColumnDrift] = field(default_factory=lambda: defaultdict(ColumnDrift))
    _kept: defaultdict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))

    def add(self, finding: Finding) -> RowKey:
        """Gives the key of the finding's row."""
        if finding.has_values:
            example = self._compared(finding)
        else:
            fields = self.key.fields(finding.row) if finding.of_rule else [finding.owner]
            key = {c.name: text for c, text in zip(self.key.columns, fields, strict=False)}
            detail = finding.detail
            if detail and detail[0] == '"':
                detail = json.loads(detail)
            example = Example("wrong", {} if self.keyless else key, {}, {}, detail, _ZERO)
        self.kinds[example.kind] += 1
        kept = self._kept[example.kind]
        if len(kept) < _EXAMPLES or example.gap > kept[-1].gap:
            kept[:] = sorted([*kept, example], key=lambda each: -each.gap)[:_EXAMPLES]
        return example.key

    @property
    def examples(self) -> list[Example]:
        """Some of each kind, and of wrong numbers those that are furthest out."""
        in_turns = [each for turn in zip_longest(*self._kept.values()) for each in turn if each]
        return sorted(in_turns[:_EXAMPLES], key=lambda each: each.kind, reverse=True)

    def _compared(self, finding: Finding) -> Example:
        its = json.loads(finding.detail or "{}")
        stored, expected, largest = its["stored"], its["expected"], _ZERO
        kind = "orphan" if self.is_reference else finding.kind
        for name, value in expected.items() if kind == "wrong" else ():
            is_number = self.key.table.columns[name].category == "N"
            gap = _gap(stored.get(name), value) if is_number else _ZERO
            self.columns[name].add(gap)
            largest = max(largest, abs(gap))
        # JSON has put the key's columns in an order of its own.
        key = {c.name: its["key"][c.name] for c in self.key.columns if c.name in its["key"]}
        return Example(kind, key, stored, expected, None, largest)


def _gap(stored: str | None, expected: str | None) -> Decimal:
    """Zero, unless both are finite numbers."""
    try:
        gap = Decimal(stored or "NaN") - Decimal(expected or "NaN")
    except InvalidOperation:
        return _ZERO
    return gap if gap.is_finite() else _ZERO


def _from(text: str, start: int) -> str:
    return f"…{text[start : start + _SHOWN]}{'…' if len(text) > start + _SHOWN else ''}"
