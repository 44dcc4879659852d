"""What names suggest. They propose relations and break ties, and never decide a formula."""

import re
from collections.abc import Iterable
from functools import cache

import inflection

_DERIVED = {
    *("count", "cnt", "counter", "num", "total", "subtotal", "sum", "balance"),
    *("avg", "average", "mean", "latest", "last", "cached", "has"),
}
_SETTINGS = {"require", "allow", "can", "enable", "disable", "show", "use"}


@cache
def words(name: str) -> tuple[str, ...]:
    """In lower case and the singular: `BlogPeople` and `blog_person` have the same words."""
    return tuple(map(_singular, re.findall(r"[^\W_]+", inflection.underscore(name))))


@cache
def _singular(word: str) -> str:
    return word if len(word) <= 3 and word != "men" else inflection.singularize(word)


def is_reference(column: str) -> bool:
    return words(column)[-1:] in (("id",), ("uid",), ("uuid",), ("guid",))


def looks_derived(column: str) -> bool:
    return bool(_DERIVED.intersection(words(column)))


def is_a_setting(flag: str) -> bool:
    return "".join(words(flag)[:1]) in _SETTINGS


def is_a_cause(flag: str, filter_words: Iterable[str]) -> bool:
    """Whether it reads as a setting or a state, from which some sort of child would follow."""
    state = words(flag)[:1] == ("is",) and not {*words(flag)[1:]} & {*filter_words}
    return state or is_a_setting(flag)


def is_a_total(column: str) -> bool:
    return "total" in words(column)
