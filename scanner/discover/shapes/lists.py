"""Lists: the rows of a table that share a column, read whole."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from scanner.discover.reading import Unreadable
from scanner.discover.sample import ROWS, Sample, drawn, stored
from scanner.discover.shapes.subject import SQL, Subject
from scanner.plan.tables import Column

LONGEST_LIST = 300
_MOST_LISTS, _MOST_SCANNED, _MOST_SHARED = 100, 200_000, 6

Rows = Mapping[Column, Sequence[Any]]


def shared_columns(subject: Subject, columns: Sequence[Column]) -> list[Column]:
    """What the rows of a list may share: a reference, or what leads an index on the position."""
    sample, names = subject.sample, {column.name for column in columns}
    leading = {i.columns[0] for i in sample.table.indexes if names.intersection(i.columns[1:])}
    shared = [
        column
        for column in sample.values
        if (column.name in leading or subject.links.identifies(sample, column))
        and not sample.is_unique((column,))
    ]
    return sorted(shared, key=lambda column: column.name not in leading)[:_MOST_SHARED]


async def members(subject: Subject, shared: Column, wanted: Sequence[Column]) -> Rows:
    """The rows of some lists, without the lists that are too long to read."""
    sample, table = subject.sample, subject.sample.table
    if sample.whole:
        return sample.values
    indexed = sample.has_index(shared)
    if not indexed and sample.size > _MOST_SCANNED:
        raise Unreadable(f"it is large, and has no index on {shared.quoted}")
    columns = list(dict.fromkeys([shared, *wanted]))
    statement = SQL["members_by_probes" if indexed else "members_by_scan"].format(
        lists=SQL["lists"], values=", ".join(stored(table.alias, column) for column in columns)
    )
    statement = statement.format(
        table=table.name, alias=table.alias, shared=shared.quoted, drawn=drawn(sample.percent)
    ).bind(most=ROWS, most_lists=_MOST_LISTS, longest=LONGEST_LIST + 1)
    records = await subject.reader.once(lambda tx: tx.fetch(statement))
    lengths = Counter(record[0] for record in records)
    records = [record for record in records if lengths[record[0]] <= LONGEST_LIST]
    return {column: [record[n] for record in records] for n, column in enumerate(columns)}


def sibling_alias(sample: Sample) -> str:
    """For the other rows of a list, in a subquery that must not hide the row itself."""
    return "sibling" if sample.table.alias != "sibling" else "other"
