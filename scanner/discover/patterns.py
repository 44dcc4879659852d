"""Whether the rows that differ from a formula have something in common, as drift does not."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import compress
from typing import Any

from scanner.plan.tables import Column

_FEW_VALUES = 12
_BITS_OF_A_PATTERN = 9


def telling_column(agrees: Sequence[bool], others: Mapping[Column, Sequence[Any]]) -> Column | None:
    """One whose values tell which rows differ. `others` are in the order of `agrees`."""
    differs = [not right for right in agrees]
    drifted = sum(differs) / max(len(differs), 1)
    for column, values in others.items() if drifted else ():
        counts, wrong = Counter(values), Counter(compress(values, differs))
        for sort in _sorts(counts, wrong):
            if _mostly_wrong(_rows(wrong, sort), _rows(counts, sort), drifted):
                return column
    return None


def gathering_column(
    agrees: Sequence[bool], filled: Sequence[bool], others: Mapping[Column, Sequence[Any]]
) -> Column | None:
    """One with a rare sort of value, whose rows differ wherever they hold something at all.

    Far more of that sort must differ than of all rows. Otherwise they may only be those with no
    children, in which anything but 0 is wrong.
    """
    differs = [not right for right in agrees]
    drifted = sum(differs) / max(len(differs), 1)
    informative = list(map(operator.or_, differs, filled))
    among_those = sum(differs) / max(sum(informative), 1)
    for column, values in others.items() if drifted else ():
        counts, wrong = Counter(values), Counter(compress(values, differs))
        telling = Counter(compress(values, informative))
        for sort in _sorts(counts, wrong):
            times = _rows(wrong, sort)
            gathered = against_chance(times, _rows(counts, sort), drifted) >= _BITS_OF_A_PATTERN
            if gathered and _mostly_wrong(times, _rows(telling, sort), among_those):
                return column
    return None


def goes_with(mark: str) -> str:
    """The doubt that such a pattern raises."""
    return f"the rows that differ go with {mark}, so the formula may lack a case"


def _sorts(counts: Counter[Any], wrong: Counter[Any]) -> Iterator[Set[Any]]:
    """Values that a rule may treat in a way of their own."""
    usual = max(counts, key=counts.__getitem__)
    yield from ({value} for value in (wrong if len(counts) <= _FEW_VALUES else (None, 0, usual)))
    if counts[usual] > counts.total() / 4:
        yield counts.keys() - {usual}
    if any(map(_is_odd, wrong)):
        yield (odd := {*filter(_is_odd, counts)})
        yield counts.keys() - odd - {None}


def _is_odd(value: object) -> bool:
    if isinstance(value, str):
        return not value.isascii()
    return isinstance(value, int | float) and value < 0


def _rows(counts: Counter[Any], values: Set[Any]) -> int:
    return sum(map(counts.__getitem__, values))


def _mostly_wrong(wrong: int, rows: int, drifted: float) -> bool:
    return wrong >= 0.7 * rows and against_chance(wrong, rows, drifted) >= _BITS_OF_A_PATTERN


def against_chance(wrong: int, rows: int, drifted: float) -> float:
    """In bits: that so many of some rows differ, if this share of all rows does."""
    return -wrong * math.log2(drifted) - math.log2(math.comb(rows, wrong))
