"""Positions in a list: rows that share a column are numbered from 0 or 1, with no gap or repeat."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scanner.discover.found import Found
from scanner.discover.names import is_reference, words
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.discover.shapes.fit import FEWEST_TELLING, LEAST_BITS
from scanner.discover.shapes.lists import LONGEST_LIST, Rows, members, shared_columns, sibling_alias
from scanner.discover.shapes.subject import Subject
from scanner.plan.tables import Column

_PLACES = {"position", "pos"}
_POSITION = {*_PLACES, "order", "ordering", "rank", "sort", "sorting", "sortorder"}
_KEPT = {"number", "num", "no", "nr", "version", "revision", "sequence", "seq"}
_IN_A_KEY = {"count", "index", "idx", "ordinal", "line"}
_AMOUNTS = {"count", "cnt", "total", "sum", "quantity", "qty"}
_GONE = {"deleted", "archived", "removed", "discarded", "trashed"}
_FEW_VALUES = 12


@dataclass(frozen=True)
class _Numbering:
    """A column's values, in the lists that the `together` columns make of some rows."""

    column: Column
    together: tuple[Column, ...]
    rows: Rows

    @cached_property
    def lists(self) -> list[list[int]]:
        lists = defaultdict(list)
        for value, *shared in zip(
            *(self.rows[c] for c in (self.column, *self.together)), strict=True
        ):
            if value is not None and shared[0] is not None:
                lists[tuple(shared)].append(value)
        return [sorted(values) for values in lists.values() if len(values) <= LONGEST_LIST]

    @cached_property
    def start(self) -> int:
        firsts = Counter(values[0] for values in self.lists)
        return 0 if firsts[0] > firsts[1] else 1

    @cached_property
    def broken(self) -> list[list[int]]:
        return [values for values in self.lists if not _runs_from(self.start, values)]

    @property
    def sampled(self) -> int:
        return sum(map(len, self.lists))

    @cached_property
    def wrong(self) -> int:
        return sum(v != n for values in self.broken for n, v in enumerate(values, self.start))

    @cached_property
    def convincing(self) -> bool:
        """Only lists of several rows tell. One wrong row breaks one, so a name lowers the bar."""
        several = [values for values in self.lists if len(values) > 1]
        whole = [values for values in several if _runs_from(self.start, values)]
        if len(whole) < (2 if _says_position(self.column) else FEWEST_TELLING):
            return False
        held = Counter(value for values in several for value in values)
        fit = (len(whole) + 0.5) / (len(several) + 1)
        bits = len(whole) * math.log2(fit) + (len(several) - len(whole)) * math.log2(1 - fit)
        for values in whole:  # less the chance that values drawn from the column make such a list
            bits -= sum(math.log2(n * held[v] / held.total()) for n, v in enumerate(values, 1))
        filled = sum(len({*v} & {*range(self.start, self.start + len(v))}) for v in several)
        enough = fit >= 0.6 or (_says_position(self.column) and filled >= 0.65 * held.total())
        return enough and bits >= LEAST_BITS


def _runs_from(start: int, values: list[int]) -> bool:
    return values == list(range(start, start + len(values)))


def _says_position(column: Column) -> bool:
    name = set(words(column.name))
    return bool(name & _POSITION) and not name & _KEPT


def _says_a_number(column: Column) -> bool:
    """As a position does, or the `try_no` of a pupil at a lesson."""
    return not (_POSITION | _KEPT).isdisjoint(words(column.name)[-1:]) or _says_position(column)


async def positions(subject: Subject) -> list[Found]:
    sample = subject.sample
    columns = [column for column in subject.numbers if _may_be_positions(sample, column)]
    columns += [
        column
        for column in subject.varied
        if not (sample.can_write(column) or subject.links.identifies(sample, column))
        and {*words(column.name)} & {*_POSITION, *_KEPT, *_IN_A_KEY}
        and _may_be_positions(sample, column)
    ]
    # What may divide a list further, such as a parent's type or the lane of a board.
    dividers = [
        column
        for column in subject.varied
        if is_reference(column.name)
        or len(sample.counts[column]) <= _FEW_VALUES
        or _is_gone(column)
    ]
    convincing: dict[Column, list[_Numbering]] = defaultdict(list)
    for shared in shared_columns(subject, columns):
        wanted = [c for c in columns if c != shared and _is_worth_reading(sample, c, shared)]
        if not wanted:
            continue
        try:
            rows = await members(subject, shared, [*wanted, *dividers])
        except Unreadable as error:
            subject.skip(f"positions by {shared.quoted}", error)
            continue
        for column in wanted:
            ways = [_Numbering(column, (shared,), rows)]
            if ways[0].broken and _says_a_number(column):
                others = [other for other in dividers if other not in (column, shared)]
                ways += [_Numbering(column, (shared, other), rows) for other in others]
            convincing[column] += [way for way in ways if way.convincing]
    found = [_found(sample, ways) for ways in convincing.values() if ways]
    alone = (column for column in columns if not convincing[column])
    return found + [
        _as_one_list(sample, column) for column in alone if _is_one_list(sample, column)
    ]


def _is_one_list(sample: Sample, column: Column) -> bool:
    """Whether it numbers a small table, and in another order than its ids do."""
    held: list[Any] = sample.values[column]
    small = sample.whole and 2 * FEWEST_TELLING <= len(held) <= LONGEST_LIST
    if not (small and _says_position(column) and sample.can_write(column)) or None in held:
        return False
    ids = [sample.values[each] for each in sample.own_ids if is_whole(each)]
    by_id = any(sorted(held) == [n for _, n in sorted(zip(i, held, strict=True))] for i in ids)
    return not by_id and any(_runs_from(start, sorted(held)) for start in (0, 1))


def _as_one_list(sample: Sample, column: Column) -> Found:
    rows, start = len(sample.rows), 0 if sample.counts[column][0] else 1
    doubt = "the whole table is one list, and the application may not mind a gap in it"
    return Found(
        sample, column, _place(sample, column, (), start), rows, 0, rows, 0, doubts=[doubt]
    )


def _place(sample: Sample, column: Column, together: Sequence[Column], start: int) -> str:
    """SQL for a row's place in its list."""
    alias, other = sample.table.alias, sibling_alias(sample)
    tests: list[str] = []
    for shared in together:
        equals = "=" if shared.not_null or not tests else "is not distinct from"
        tests.append(f"{other}.{shared.quoted} {equals} {alias}.{shared.quoted}")
    order = _order(sample, column)
    theirs, ours = (", ".join(f"{name}.{c.quoted}" for c in order) for name in (other, alias))
    tests.append(f"({theirs}) {'<=' if start else '<'} ({ours})")
    return f"select count(*) from {sample.table.name} {other} where {' and '.join(tests)}"


def _order(sample: Sample, column: Column) -> list[Column]:
    return [column, *sample.key.columns] if sample.key and sample.can_write(column) else [column]


def _may_be_positions(sample: Sample, column: Column) -> bool:
    """Every list has a first row, so 0 or 1 is about as common as any value."""
    amount = sample.can_write(column) and _AMOUNTS.intersection(words(column.name))
    if not is_whole(column) or amount:
        return False
    counts = sample.counts[column]
    most = max(times for value, times in counts.items() if value is not None)
    return _says_position(column) or 2 * max(counts[0], counts[1]) >= most > 1


def _is_gone(column: Column) -> bool:
    return not _GONE.isdisjoint(words(column.name))


def _is_worth_reading(sample: Sample, column: Column, shared: Column) -> bool:
    """Without a name for it, the sampled rows of a list must seldom repeat a value."""
    if _says_a_number(column):
        return True
    pairs = zip(sample.values[shared], sample.values[column], strict=True)
    filled = [pair for pair in pairs if None not in pair]
    siblings = len(filled) - len({group for group, _ in filled})
    repeats = len(filled) - len({*filled})
    shown = siblings >= 4 * FEWEST_TELLING  # enough to be worth a scan
    return (sample.whole or shown or sample.has_index(shared)) and repeats <= siblings / 10


def _found(sample: Sample, ways: Sequence[_Numbering]) -> Found:
    best = min(ways, key=lambda way: (way.wrong / way.sampled, len(way.together)))
    key = sample.key.columns if sample.key else []
    column, order = best.column, _order(sample, best.column)
    # A row that has no position, or that is in no list, is left as it is.
    nullable = [c for c in (best.together[0], column) if not c.not_null]
    where = " and ".join(f"{c.quoted} is not null" for c in nullable)
    listed = dict.fromkeys(c.quoted for c in (*key, *best.together))
    window = f"partition by {_listed(best.together)} order by {_listed(order)}"
    lines = [
        f"select {', '.join(listed)},",
        f"    row_number() over ({window}){'' if best.start else ' - 1'} as {column.quoted}",
        f"from {sample.table.name}",
    ]
    keys: dict[str, str | list[str]] = {"together": [c.quoted for c in best.together]}
    if where:
        lines.append(f"where {where}")
        keys["where"] = where
    keys["query"] = "\n".join(lines)
    singles = sum(values == [best.start] for values in best.lists)
    return Found(
        sample,
        column,
        _place(sample, column, best.together, best.start),
        best.sampled - best.wrong - singles,
        best.wrong,
        best.sampled,
        best.wrong / best.sampled,
        frozenset((sample, c) for c in best.together),
        doubts=list(_doubts(sample, best)),
        where=where or None,
        keys=keys if sample.can_write(column) else {},
    )


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(column.quoted for column in columns)


def _has_lost_rows(sample: Sample) -> bool:
    """Whether its serial ids have gaps."""
    for column in filter(is_whole, sample.own_ids):
        ids: list[Any] = sample.values[column]
        return bool(max(ids) - min(ids) > 1.02 * sample.size)
    return False


def _doubts(sample: Sample, way: _Numbering) -> Iterator[str]:
    if not _says_position(way.column):
        yield "it may be a number that people see, which has to keep its gaps"
    elif _PLACES.isdisjoint(words(way.column.name)):
        yield "rows can be sorted by it with gaps and repeats, so the application may not mind them"
    if not way.broken:
        if not _has_lost_rows(sample):
            yield "nothing shows that the application closes the gap that a delete leaves"
        return
    if 2 * way.wrong > way.sampled:
        yield "most rows differ, so the application may not mind gaps"
    elif 5 * len(way.broken) > len(way.lists):
        yield "many lists have gaps or repeats, which the application may not mind"
    elif len(way.broken) > 2 and all(len({*values}) == len(values) for values in way.broken):
        yield "its lists have gaps and no repeats, as when a delete leaves the other rows alone"
    if 2 * sum(_runs_from(1 - way.start, values) for values in way.broken) > len(way.broken):
        yield f"some lists begin at {1 - way.start}, and the application may not mind which"
    if "rank" in words(way.column.name) and any(len({*v}) < len(v) for v in way.broken):
        yield "rows that tie may share a rank"
    for column, values in way.rows.items():
        if _is_gone(column) and kind_of(column) and any(values):
            yield f"rows with {column.quoted} may have left their list"
