"""The names in a profile that the search path decides the meaning of."""

import re
from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from scanner.profile.hook import Hook
from scanner.profile.model import Profile
from scanner.profile.scripts import without_comments
from scanner.profile.values import column_name

_BARE, _QUOTED = r"[^\W\d][\w$]*", r'"(?:[^"\0\n]|"")+"'
_UNQUALIFIED = [re.compile(rf'(?<![\w$."]){name}(?![\w$"]|\s*\.)') for name in (_BARE, _QUOTED)]
_QUALIFIED = re.compile(rf'(?<![\w$."])({_BARE}|{_QUOTED})\.({_BARE}|{_QUOTED})')


def names_in(texts: Iterable[str]) -> set[str]:
    """Every word that could be a table or a function with no schema. Most are neither."""
    text = "\n".join(map(without_comments, texts))
    return {column_name(name) for pattern in _UNQUALIFIED for name in pattern.findall(text)}


def mentioned(profile: Profile) -> list[str]:
    return sorted(names_in([profile.setup or "", *_texts(profile)]))


def qualified(profile: Profile) -> set[tuple[str, str]]:
    """Every pair of words that could be a schema and a table."""
    text = "\n".join(map(without_comments, _texts(profile)))
    return {(column_name(first), column_name(second)) for first, second in _QUALIFIED.findall(text)}


def written(profile: Profile) -> set[str]:
    return names_in(entry.table for entry in profile.derived if entry.action == "write")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Hook):
        yield value.text
    elif isinstance(value, BaseModel):
        for key, item in value:
            if key in ("table", "walk") and item:
                yield item
            elif key == "watch":
                yield from item
            elif key not in ("schemas", "takeover"):
                yield from _texts(item)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
