"""The names in a profile that the search path decides the meaning of."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel

from scanner.db.lexer import Kind, Token, tokens
from scanner.profile.hook import Hook
from scanner.profile.model import Profile

_ESCAPED_SPACE = re.compile(r"\\[fnrt]")


def names_in(texts: Iterable[str]) -> set[str]:
    """Every word that could be a table or a function with no schema. Most are neither."""
    return {parts[0] for parts in dotted_names(texts) if len(parts) == 1}


def mentioned(profile: Profile) -> list[str]:
    return sorted(names_in([profile.setup or "", *_texts(profile)]))


def qualified(profile: Profile) -> set[tuple[str, str]]:
    """Every pair of words that could be a schema and a table."""
    return {(parts[0], parts[1]) for parts in dotted_names(_texts(profile)) if len(parts) > 1}


def written(profile: Profile) -> set[str]:
    return names_in(entry.table for entry in profile.derived if entry.action == "write")


def dotted_names(texts: Iterable[str]) -> Iterator[list[str]]:
    """Each name in the texts, as one part or two, such as `["app", "posts"]` for `app.Posts`.

    A string may be run as SQL, so it is read too, even what looks like a comment in it. A name too
    many does no harm, while one that is missed lets a tenant read another schema's table.
    """
    unread = [(text, False) for text in texts]
    while unread:
        text, in_a_string = unread.pop()
        code = []
        for token in tokens(text):
            if token.kind is Kind.STRING or not token.closed:
                unread.append((_ESCAPED_SPACE.sub(" ", token.inside), True))
            elif token.kind is Kind.COMMENT and in_a_string:
                unread.append((token.inside.lstrip("-"), True))
            if token.kind is not Kind.COMMENT:
                code.append(token)
        yield from _joined_by_dots(code)


def _joined_by_dots(code: Sequence[Token]) -> Iterator[list[str]]:
    """A name beside a dot never stands alone, so `p.*` and `(pair).first` give nothing."""
    texts = [token.text for token in code]
    for n, token in enumerate(code):
        name = _name_of(token)
        if not name or texts[n - 1 : n] == ["."]:
            continue
        if texts[n + 1 : n + 2] != ["."]:
            yield [name]
        elif n + 2 < len(code) and (second := _name_of(code[n + 2])):
            yield [name, second]


def _name_of(token: Token) -> str | None:
    """As the catalog would have it."""
    if token.kind is Kind.QUOTED_NAME and token.closed:
        return token.inside.replace('""', '"')
    if token.kind is Kind.WORD and not token.text[0].isdigit():
        return token.folded
    return None


def _texts(value: object) -> Iterator[str]:
    """The SQL and the table names in a profile, or in any part of one."""
    if isinstance(value, Hook):
        yield value.text
    elif isinstance(value, BaseModel):
        for key, item in value:
            if key in ("table", "walk", "to") and item:
                yield item
            elif key == "watch":
                yield from item
            elif key not in ("schemas", "takeover"):
                yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
