"""Derived values that do not come along a path of links from their row."""

from collections.abc import Callable, Mapping

from scanner.discover.found import Found
from scanner.discover.links import Links
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.sample import Sample
from scanner.discover.shapes.arrays import array_counts
from scanner.discover.shapes.counters import named_counters
from scanner.discover.shapes.documents import document_fields
from scanner.discover.shapes.own_columns import own_columns
from scanner.discover.shapes.positions import positions
from scanner.discover.shapes.subject import Subject
from scanner.discover.shapes.totals import totals

_SHAPES = {
    "formulas over its own columns": own_columns,
    "fields of JSON documents": document_fields,
    "positions in lists": positions,
    "counts over arrays": array_counts,
    "named counters": named_counters,
    "totals of whole tables": totals,
}


async def shapes_of(
    reader: Reader,
    sample: Sample,
    links: Links,
    samples: Mapping[str, Sample],
    not_examined: Callable[[str, str], object] = lambda what, why: None,
) -> list[Found]:
    """At most one for a column, or for each name in a table of many counters.

    What cannot be read goes to `not_examined`, with the reason, and the rest goes on.
    """
    best: dict[tuple[str, str | None], Found] = {}
    subject = Subject(reader, sample, links, samples, not_examined)
    for label, shape in _SHAPES.items() if sample.rows else ():
        try:
            for found in await shape(subject):
                by_name = shape in (named_counters, totals)
                place = found.column.name, found.where if by_name else None
                if place not in best or found.drifted < best[place].drifted - 0.01:
                    best[place] = found
        except Unreadable as error:
            subject.skip(label, error)
    order = list(sample.table.columns)
    return sorted(best.values(), key=lambda f: (order.index(f.column.name), f.where or ""))
