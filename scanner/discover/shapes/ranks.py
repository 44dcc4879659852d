"""Ranks by another number of the row, as on a leaderboard: in a small table, or in each list."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from scanner.discover.found import Found
from scanner.discover.names import words
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Sample, is_whole
from scanner.discover.shapes.fit import Fit
from scanner.discover.shapes.lists import Rows, members, shared_columns, sibling_alias
from scanner.discover.shapes.subject import Subject
from scanner.plan.tables import Column

_NAMES = {"rank", "ranking", "place", "placing", "placement", "standing"}
_PAIRS, _IN_ORDER = 60, 0.75
_DOUBT = "one change moves many ranks, so the application may only work them out now and then"


@dataclass(frozen=True)
class _Ranking:
    by: Column
    together: tuple[Column, ...]
    sign: str  # of a better row's number, against the row's own
    dense: bool  # rows that tie take up only one rank

    def ranks(self, rows: Rows) -> list[int | None]:
        """NULL for a row that has no number, or is in no list."""
        way = -1 if self.sign == ">" else 1
        held = list(zip(*(rows[column] for column in (self.by, *self.together)), strict=True))
        lists: dict[object, list[Any]] = defaultdict(list)
        for row in filter(_is_ranked, dict.fromkeys(held) if self.dense else held):
            lists[row[1:]].append(way * row[0])
        for numbers in lists.values():
            numbers.sort()
        return [
            1 + bisect_left(lists[row[1:]], way * row[0]) if _is_ranked(row) else None
            for row in held
        ]

    def formula(self, sample: Sample) -> str:
        alias, other, by = sample.table.alias, sibling_alias(sample), self.by.quoted
        tests = [f"{other}.{c.quoted} = {alias}.{c.quoted}" for c in self.together]
        tests.append(f"{other}.{by} {self.sign} {alias}.{by}")
        count = f"count(distinct {other}.{by})" if self.dense else "count(*)"
        return f"select {count} + 1 from {sample.table.name} {other} where {' and '.join(tests)}"


def _is_ranked(row: tuple[Any, ...]) -> bool:
    return None not in row


async def ranks(subject: Subject) -> list[Found]:
    sample = subject.sample
    columns = [c for c in subject.numbers if is_whole(c) and _NAMES.intersection(words(c.name))]
    numbers = [column for column in subject.amounts if column not in columns]
    if not (columns and numbers):
        return []
    lists: dict[tuple[Column, ...], Rows] = {(): sample.values} if sample.whole else {}
    for shared in shared_columns(subject, columns):
        try:
            lists[shared,] = await members(subject, shared, [*columns, *numbers])
        except Unreadable as error:
            subject.skip(f"ranks by {shared.quoted}", error)
    found = (_fitting(sample, column, numbers, lists) for column in columns)
    best = (min(each, key=lambda value: value.drifted, default=None) for each in found)
    return list(filter(None, best))


def _likely(
    column: Column, numbers: Sequence[Column], together: tuple[Column, ...], rows: Rows
) -> Iterator[_Ranking]:
    """Those that put most of a few pairs of rows in the order of their ranks."""
    lists = defaultdict(list)
    for n, (rank, *shared) in enumerate(zip(*(rows[c] for c in (column, *together)), strict=True)):
        if rank is not None:
            lists[tuple(shared)].append((rank, n))
    pairs = (sorted(pair) for each in lists.values() for pair in pairwise(each))
    ordered = list(islice(((a, b) for (high, a), (low, b) in pairs if high < low), _PAIRS))
    for by in numbers:
        held = [(rows[by][a], rows[by][b]) for a, b in ordered]
        greater = [better > worse for better, worse in filter(_is_ranked, held)]
        for sign, times in ((">", sum(greater)), ("<", len(greater) - sum(greater))):
            if times > _IN_ORDER * len(greater):
                yield from (_Ranking(by, together, sign, dense) for dense in (False, True))


def _fitting(
    sample: Sample, column: Column, numbers: Sequence[Column], lists: dict[tuple[Column, ...], Rows]
) -> Iterator[Found]:
    for ranking in (each for way in lists.items() for each in _likely(column, numbers, *way)):
        rows, reads = lists[ranking.together], (ranking.by, *ranking.together)
        pairs = zip(rows[column], ranking.ranks(rows), strict=True)
        ranked = [pair for pair in pairs if pair[1]]
        if ranked and (fit := Fit(column, *zip(*ranked, strict=True))).convincing:
            where = " and ".join(f"{c.quoted} is not null" for c in reads if not c.not_null)
            yield Found(
                sample,
                column,
                ranking.formula(sample),
                fit.agreed,
                len(fit.wrong),
                len(ranked),
                fit.drifted,
                frozenset((sample, each) for each in reads),
                doubts=[_DOUBT],
                where=where or None,
            )
