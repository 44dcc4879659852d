"""A relation that is given by hand, as in `--relation stars.uid=users.id`."""

import re
from typing import NamedTuple

from scanner.discover.sample import kind_of
from scanner.errors import ScannerError
from scanner.plan.tables import Column, Table
from scanner.profile.model import suggestion
from scanner.profile.values import column_name

_NAME = r'\s*(?:"(?:[^"\0]|"")+"|[^\W\d][\w$]*)\s*'
_END = rf"({_NAME}(?:\.{_NAME})?)(?:\.({_NAME})|\.?\s*\(({_NAME}(?:,{_NAME})*)\)\s*)"


class End(NamedTuple):
    table: str
    columns: list[str]


def parse(typed: str) -> tuple[End, End]:
    """The child and the parent, as they were typed."""
    if not (match := re.fullmatch(f"{_END}={_END}", typed)):
        raise ScannerError(
            "write it as CHILD.COLUMN=PARENT.COLUMN, or for several columns as "
            "'lines(shop, order_no)=orders(shop, no)'"
        )
    child, parent = (
        End(match[n].strip(), re.findall(_NAME, match[n + 1] or match[n + 2])) for n in (1, 4)
    )
    if len(child.columns) != len(parent.columns):
        raise ScannerError("give each side as many columns as the other")
    return child, parent


def columns(child: Table, ours: End, parent: Table, theirs: End) -> tuple[list[str], list[str]]:
    """Their names in the catalog, once it is clear that the first can refer to the second."""
    pairs = [
        (_column(child, a), _column(parent, b))
        for a, b in zip(ours.columns, theirs.columns, strict=True)
    ]
    for a, b in pairs:
        if not kind_of(a) or kind_of(a) != kind_of(b):
            raise ScannerError(
                f"{a.quoted} ({a.type}) cannot be compared with {b.quoted} ({b.type})"
            )
    referring, referenced = [a.name for a, _ in pairs], [b.name for _, b in pairs]
    if len({*referring}) < len(pairs) or len({*referenced}) < len(pairs):
        raise ScannerError("it names a column twice")
    if child.name == parent.name and referring == referenced:
        raise ScannerError("each row would be its own parent")
    if not any({*index.columns} <= {*referenced} for index in parent.whole_keys):
        raise ScannerError(
            f"{parent.name} has no unique key on {', '.join(b.quoted for _, b in pairs)}: "
            "the child goes on the left, and its parent's key on the right"
        )
    return referring, referenced


def _column(table: Table, typed: str) -> Column:
    name = column_name(typed)
    alike = [column for column in table.columns.values() if column.name.lower() == name.lower()]
    if name not in table.columns and len(alike) != 1:
        raise ScannerError(f"{table.name} has no column {name}{suggestion(name, [*table.columns])}")
    return table.columns.get(name) or alike[0]
