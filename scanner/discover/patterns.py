"""Whether the rows that differ from a formula have something in common, as drift does not."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from scanner.plan.tables import Column

_FEW_VALUES = 12
_BITS_OF_A_PATTERN = 9


def telling_column(agrees: Sequence[bool], others: Mapping[Column, Sequence[Any]]) -> Column | None:
    """One whose values tell which rows differ. `others` are in the order of `agrees`."""
    if all(agrees):
        return None
    drifted = 1 - sum(agrees) / len(agrees)
    for column, values in others.items():
        counts = Counter(values)
        usual, sorts = counts.most_common(1)[0][0], defaultdict(list)
        for value, right in zip(values, agrees, strict=True):
            sorts["usual", value == usual].append(right)
            if isinstance(value, str):
                sorts["ascii", value.isascii()].append(right)
            elif isinstance(value, int | float):
                sorts["negative", value < 0].append(right)
            if value is None or len(counts) <= _FEW_VALUES:
                sorts["value", value].append(right)
        if any(_mostly_wrong(sort, drifted) for sort in sorts.values()):
            return column
    return None


def _mostly_wrong(agrees: list[bool], drifted: float) -> bool:
    wrong = agrees.count(False)
    if wrong < 0.7 * len(agrees):
        return False
    bits = -wrong * math.log2(drifted) - math.log2(math.comb(len(agrees), wrong))
    return bits >= _BITS_OF_A_PATTERN
