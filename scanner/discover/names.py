"""What names suggest. They propose relations and break ties, and never decide a formula."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
    return words(column)[-1:] in (("id",), ("uuid",))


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


class TableNames:
    """Finds the tables that words may mean: `last_topic` may be `topics` or `forum_topic`."""

    def __init__(self, bare_names: Mapping[str, str]) -> None:
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._ending: dict[str, list[str]] = defaultdict(list)
        for table, bare in bare_names.items():
            spelt = "".join(words(bare))  # Django joins a model's words in its table's name
            self._exact[spelt].append(table)
            for start in range(1, len(spelt) - 2):
                self._ending[spelt[start:]].append(table)

    def exactly(self, name: Sequence[str]) -> list[str]:
        return self._exact.get("".join(name), [])

    def meant_by(self, name: Sequence[str]) -> list[str]:
        for tail in ("".join(name[start:]) for start in range(len(name))):
            if found := self._exact.get(tail) or self._ending.get(tail):
                return sorted(found, key=len)
        return []
