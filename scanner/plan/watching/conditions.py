"""Finding the equalities in a condition, as EXPLAIN writes it.

EXPLAIN puts every operation in parentheses, so no precedence is needed. Whatever is not understood
is left out, which can only make more tables bring a sweep forward.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from scanner.db.lexer import Kind, Token, tokens
from scanner.plan.ranges import OWNER_SETTING

_OPERATOR_CHARACTERS = set("+-*/<>=~!@#%^&|`?")


class Ref(NamedTuple):
    alias: str
    column: str


OWNER = Ref("", "")  # the one owner that the statement is planned for


class Operand(NamedTuple):
    ref: Ref
    casts: tuple[str, ...] = ()  # the innermost first, each without its []
    listed: bool = False  # it is written as ARRAY[column]


class Link(NamedTuple):
    """Two operands that have a value in common, as themselves or as an element."""

    left: Operand
    right: Operand
    whole: bool = False  # they are compared by a plain =, which says nothing of arrays' elements


class _Group(NamedTuple):
    opening: str
    items: "list[Token | _Group]"


_Items = list[Token | _Group]


def links_in(condition: str) -> list[Link]:
    """Those that hold whenever the condition is true."""
    return [link for part in _conjuncts(_parsed(condition)) if (link := _link(part))]


def column_in(expression: str) -> Ref | None:
    """The column, if the expression is nothing else."""
    operand = _operand(_parsed(expression))
    return operand.ref if operand and not (operand.casts or operand.listed) else None


def unnested_in(call: str) -> Operand | None:
    """The argument, if this is a call of unnest."""
    items = _parsed(call)
    return _operand(items[1:]) if _texts(items) == ["unnest", "("] else None


def aliases_in(expression: str) -> set[str]:
    pairs = pairwise(tokens(expression))
    return {name for token, after in pairs if after.text == "." and (name := _name(token))}


def _parsed(text: str) -> _Items:
    open_groups: list[_Items] = [[]]
    for token in tokens(text):
        if token.text in ("(", "["):
            group = _Group(token.text, [])
            open_groups[-1].append(group)
            open_groups.append(group.items)
        elif token.text in (")", "]"):
            open_groups.pop()
        else:
            open_groups[-1].append(token)
    return open_groups[0]


def _texts(items: _Items) -> list[str]:
    return [item.opening if isinstance(item, _Group) else item.text for item in items]


def _bare(items: _Items) -> _Items:
    while len(items) == 1 and isinstance(items[0], _Group) and items[0].opening == "(":
        items = items[0].items
    return items


def _conjuncts(items: _Items) -> Iterator[_Items]:
    items = _bare(items)
    if "AND" not in _texts(items):
        yield items
        return
    for is_and, part in groupby(items, lambda item: _texts([item]) == ["AND"]):
        if not is_and:
            yield from _conjuncts(list(part))


def _link(items: _Items) -> Link | None:
    runs = groupby(items, lambda item: _texts([item])[0] in _OPERATOR_CHARACTERS)
    parts = [list(part) for _, part in runs]
    if len(parts) != 3:
        return None
    before, operator, after = parts[0], "".join(_texts(parts[1])), parts[2]
    if operator == "=" and _texts(after) == ["ANY", "("]:
        operator, after = "&&", after[1:]
    left, right = _operand(before), _operand(after)
    if not (left and right):
        return None
    # An array contains every empty one, so only a list of one element links the two.
    contains = (operator == "@>" and right.listed) or (operator == "<@" and left.listed)
    if contains or operator in ("=", "&&"):
        return Link(left, right, whole=operator == "=")
    return None


def _operand(items: _Items) -> Operand | None:
    items = _bare(items)
    match items, _texts(items):
        case [Token() as alias, _, Token() as column], [_, ".", _]:
            names = _name(alias), _name(column)
            return Operand(Ref(names[0], names[1])) if names[0] and names[1] else None
        case [_, _Group(items=arguments)], ["current_setting", "("]:
            return Operand(OWNER) if _texts(arguments[:1]) == [f"'{OWNER_SETTING}'"] else None
        case [_, _Group(items=elements)], ["ARRAY", "["]:
            element = _operand(elements)
            return element._replace(listed=True) if element else None
        case _, ["(", ":", ":", *type_name] if "COLLATE" not in type_name:
            inner, cast = _operand(items[:1]), " ".join(type_name).removesuffix(" [")
            return inner._replace(casts=(*inner.casts, cast)) if inner else None
    return None


def _name(token: Token) -> str | None:
    if token.kind is Kind.QUOTED_NAME:
        return token.inside.replace('""', '"')
    return token.text if token.kind is Kind.WORD and not token.text[0].isdigit() else None
