"""Paths from a table that is unique on a period and some more columns, to the rows that it sums up.

No relation is needed: those rows have the same columns, and a time.
"""

from collections.abc import Iterable, Iterator, Sequence

from scanner.discover.links import Link, Links
from scanner.discover.names import own_words, words
from scanner.discover.paths import Hop, Path, aliased
from scanner.discover.periods import Calendar, Period, calendar_of, periods, years
from scanner.discover.sample import Sample, kind_of
from scanner.discover.stems import stems
from scanner.plan.tables import Column

_MOST_PATHS = 12  # from one table


def rollup_paths(
    start: Sample,
    samples: Iterable[Sample],
    links: Links,
    zones: Sequence[str],
    known: Sequence[Path],
) -> list[Path]:
    """Less the `known` ones, which go by a parent."""
    taken = {(path.last.sample, frozenset(path.columns)) for path in known if path.period}
    others = [s for s in samples if s.schema == start.schema and s is not start and s.rows]
    paths = []
    for calendar, shared in _keys(start, zones):
        for other in others:
            theirs = [_counterpart(start, column, other, links) for column in shared]
            if None in theirs or (other, frozenset(shared)) in taken:
                continue
            if not (shared or _likeness(start, other)):
                continue
            link = Link(other, tuple(filter(None, theirs)), start, shared, declared=False)
            for period in periods(calendar, other):
                if _may_sum_up(link, period, zones):
                    hop = Hop(link, True, moment=period.moment)
                    paths.append(aliased(Path(start, shared, (hop,), period)))
    return sorted(paths, key=lambda path: -_likeness(start, path.last.sample))[:_MOST_PATHS]


def _keys(start: Sample, zones: Sequence[str]) -> Iterator[tuple[Calendar, tuple[Column, ...]]]:
    for index in start.table.whole_keys:
        key = [start.table.column(name) for name in index.columns if name]
        if all(column in start.values for column in key):
            for calendar in filter(None, (calendar_of(start, column, zones) for column in key)):
                if {*calendar.columns} <= {*key}:
                    yield calendar, tuple(c for c in key if c not in calendar.columns)


def _counterpart(start: Sample, column: Column, other: Sample, links: Links) -> Column | None:
    """The column of the same name, or else the only one that refers to the same parent."""
    alike = [each for each in other.values if kind_of(each) == kind_of(column)]
    name, parents = own_words(start, column), links.meant_by(start, column)
    same = [each for each in alike if words(each.name) == words(column.name)]
    same = same or [each for each in alike if name and own_words(other, each) == name]
    same = same or [each for each in alike if parents & links.meant_by(other, each)]
    return same[0] if len(same) == 1 and same[0] not in other.own_ids else None


def _may_sum_up(link: Link, period: Period, zones: Sequence[str]) -> bool:
    """Not a rollup of the same periods, and not rows that all lie outside them."""
    start, other = link.parent, link.child
    if other.is_unique((*link.columns, period.moment)):
        theirs = calendar_of(other, period.moment, zones)
        if theirs and theirs.unit == period.calendar.unit:
            return False
    ours, times = years(start, period.columns[0]), years(other, period.moment)
    return bool(ours and times) and min(times) <= max(ours) and min(ours) <= max(times)


def _likeness(start: Sample, other: Sample) -> int:
    """The words of the rollup's names that are the other table's name, or those of its amounts."""
    key = start.key.columns if start.key else []
    ours = [column for column in start.values if kind_of(column) == "number" and column not in key]
    said = stems(words(start.bare)).union(*(stems(own_words(start, column)) for column in ours))
    amounts = [own_words(other, c) for c in other.values if kind_of(c) == "number"]
    return len(said & stems(words(other.bare))) + bool(said & stems(set().union(*amounts)))
