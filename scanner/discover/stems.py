"""Words cut down so that `followers`, `following` and `follow` are one."""

import re
from collections.abc import Iterable
from functools import cache

_ENDING = re.compile(r"(?<=\w{3})(ing|ed|er|or|e)$")
PEOPLE = {"user", "account", "member", "person", "customer", "people", "actor", "participant"}


def stems(words: Iterable[str]) -> set[str]:
    return set(map(_stem, words))


@cache
def _stem(word: str) -> str:
    if word in PEOPLE:
        return "user"
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word))
