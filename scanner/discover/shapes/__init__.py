"""Derived values that do not come along a path of links from their row."""

from scanner.discover.found import Found
from scanner.discover.reading import Unreadable
from scanner.discover.shapes.arrays import array_counts
from scanner.discover.shapes.counters import named_counters
from scanner.discover.shapes.nested_sets import nested_sets
from scanner.discover.shapes.own_columns import own_columns
from scanner.discover.shapes.positions import positions
from scanner.discover.shapes.ranks import ranks
from scanner.discover.shapes.subject import Subject
from scanner.discover.shapes.totals import totals
from scanner.discover.shapes.vectors import search_vectors


async def _ranks_and_positions(subject: Subject) -> list[Found]:
    """Ranks that are out of date still run from 1, and would pass for positions with no drift."""
    ranked = await ranks(subject)
    columns = {each.column for each in ranked}
    return ranked + [each for each in await positions(subject) if each.column not in columns]


_SHAPES = {
    "formulas over its own columns": own_columns,
    "search vectors": search_vectors,
    "positions in lists": _ranks_and_positions,
    "nested sets": nested_sets,
    "counts over arrays": array_counts,
    "named counters": named_counters,
    "totals of whole tables": totals,
}


async def shapes_of(subject: Subject) -> list[Found]:
    """At most one for a column, or for each name in a table of many counters.

    What cannot be read is noted with the reason, and the rest goes on.
    """
    best: dict[tuple[str, str | None], Found] = {}
    for label, shape in _SHAPES.items() if subject.sample.rows else ():
        try:
            for found in await shape(subject):
                place = found.column.name, found.counter
                if place not in best or found.drifted < best[place].drifted - 0.01:
                    best[place] = found
        except Unreadable as error:
            subject.skip(label, error)
    order = list(subject.sample.table.columns)
    return sorted(best.values(), key=lambda f: (order.index(f.column.name), f.where or ""))
