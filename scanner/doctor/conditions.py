"""Reading the conditions of a VERBOSE plan, in which each operation has its own parentheses."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_NAME = r'(?:[^\W\d][\w$]*|"(?:[^"]|"")+")'
# A string, a type or collation, or a column with its table. A function's name is none of them.
_PIECE = re.compile(
    rf"""'(?:[^']|'')*'|(?:::|COLLATE ){_NAME}(?:\.{_NAME})?"""
    rf"""|(?P<table>(?>{_NAME}))\.(?P<column>(?>{_NAME}))(?!\()|{_NAME}"""
)
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")+\"""")
_SUBPLAN = re.compile(r"SubPlan|InitPlan|\$\d")
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Comparison(NamedTuple):
    """An expression on one table's columns, compared with something that is not from that table."""

    ours: str  # without the table's name
    operator: str
    theirs: str
    constant: bool


class BareColumn(NamedTuple):
    name: str
    as_text: bool


def comparisons(condition: str, aliases: Collection[str]) -> Iterator[Comparison]:
    """Those that every row must pass, and that a B-tree index could serve."""
    inner = _unwrapped(condition)
    if len(parts := _split(inner, " AND ")) > 1:
        for part in parts:
            yield from comparisons(part, aliases)
        return
    for operator, mirrored in _MIRRORED.items():
        if len(sides := _split(inner, f" {operator} ")) != 2:
            continue
        for (ours, theirs), sign in ((sides, operator), (sides[::-1], mirrored)):
            own, others = tables_in(ours), tables_in(theirs)
            usable = not _SUBPLAN.search(ours) and not ours.startswith(("ROW(", "ANY ", "ALL "))
            if usable and own and own <= {*aliases} and not others & {*aliases}:
                bare = _PIECE.sub(lambda piece: piece["column"] or piece[0], ours)
                yield Comparison(bare, sign, theirs, constant=not others)


def mentions(condition: str, column: str) -> bool:
    return any(piece["column"] == column for piece in _PIECE.finditer(condition))


def column_of(expression: str) -> BareColumn | None:
    """The column, if the expression is no more than that, or that cast to text."""
    if re.fullmatch(_NAME, expression):
        return BareColumn(expression, as_text=False)
    if cast := re.fullmatch(rf"\(({_NAME})\)::text", expression):
        return BareColumn(cast[1], as_text=True)
    return None


def tables_in(expression: str) -> set[str]:
    names = (piece["table"] for piece in _PIECE.finditer(expression) if piece["table"])
    return {name[1:-1].replace('""', '"') if name[0] == '"' else name for name in names}


def _outline(text: str) -> str:
    """The text, with all that is in quotes or parentheses blanked out."""
    depth, kept = 0, []
    for character in _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text):
        if character == ")":
            depth -= 1
        kept.append("_" if depth else character)
        if character == "(":
            depth += 1
    return "".join(kept)


def _unwrapped(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"\(_*\)", _outline(text)) else text


def _split(text: str, separator: str) -> list[str]:
    parts, start = [], 0
    for part in _outline(text).split(separator):
        parts.append(text[start : start + len(part)])
        start += len(part) + len(separator)
    return parts
