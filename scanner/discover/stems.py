"""Words cut down so that `followers`, `following` and `follow` are one."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

_ENDING = re.compile(r"(?<=\w{3})(ing|ed|er|or|e)$")
PEOPLE = {"user", "account", "member", "person", "customer", "people", "actor", "participant"}


def stems(words: Iterable[str]) -> set[str]:
    return set(map(_stem, words))


@lru_cache(maxsize=1 << 16)
def words_in_common(ours: frozenset[str], theirs: frozenset[str]) -> int:
    """How many of our words they have, also where either runs two together, as `orderitem` does."""
    alike = (a for a in ours for b in theirs if _stem(a) == _stem(b) or _is_half(a, b))
    return len(stems(alike))


@cache
def _is_half(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    half = len(short) > 3 and len(long) - len(short) > 2 and short != "count"  # of `discount`
    return half and (long.startswith(short) or long.endswith(short))


@cache
def _stem(word: str) -> str:
    if word in PEOPLE:
        return "user"
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word))
