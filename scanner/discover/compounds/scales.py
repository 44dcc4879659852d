"""One term times a constant: in another unit, or at a fixed rate."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term, Values, combined, constant

_CONVERSIONS = (60, 3600, 86400, 1024, 1024**2)
_UNITS = {
    "kb": (1024, 1000),
    "mb": (1024, 1024**2, 10**6),
    "gb": (1024, 1024**3, 10**9),
    "minute": (60, 60_000),
    "hour": (60, 3600),
    **dict.fromkeys(("reading", "read"), (200, 225, 250, 265, 275, 300)),  # words in a minute
}
_AT_A_RATE = {"tax", "vat", "net", "gross", "fee", "commission", "discount", "point", "payout"}
_MOST_DIGITS = 6


class _Scale(NamedTuple):
    digits: int
    sign: str
    number: float

    def of(self, values: Values) -> Values:
        return values * self.number if self.sign == "*" else values / self.number


def scaled(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """By the shortest constant that fits as many rows as any, once the result is rounded."""
    at_a_rate, stored = target.says(_AT_A_RATE), target.values[target.rare]
    for term in filter(_is_one_column, terms):
        if not (target.likeness(term) or (at_a_rate and not term.paths)):
            continue
        given = term.values[target.rare]
        scales = sorted(_scales(stored, given))
        best = max(scales, key=lambda s: _fitting(target, s.of(given) - stored), default=None)
        if best and best.number != 1:
            sql = f"{term.operand}::numeric {best.sign} {constant(best.number, 'number')}"
            cost = 8 + (best.sign == "/") + max(0, best.digits - 3)
            yield combined(sql, "number", best.of(term.values), [term], cost, _AT_A_RATE)


def _scales(stored: Values, given: Values) -> Iterator[_Scale]:
    """Near the ratio of the larger values, in which rounding matters least."""
    ratios = (stored / given)[np.argsort(abs(stored), kind="stable")]
    if not len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
        return
    larger = np.sort(ratios[len(ratios) // 2 :])
    ratio = float(larger[len(larger) // 2])
    for sign, number in (("*", ratio), ("/", 1 / ratio)):
        yield from (_Scale(1, sign, it) for it in _CONVERSIONS if abs(number / it - 1) < 0.03)
        for digits in range(1, _MOST_DIGITS + 1):
            short = float(f"{number:.{digits}g}")
            # Cents are divided by 100, and a tax is 0.2 times its base.
            if abs(short) >= 1 or (sign == "*" and math.log10(abs(short)) % 1):
                yield _Scale(digits, sign, short)


def _fitting(target: Target, gaps: Values) -> int:
    """The most rows that one way of rounding would make right."""
    step = 1 if target.term.whole else target.last_digit
    slack = 1e-9 if step else 1e-6 * target.usual_size
    lows = (-step / 2, 0, -step)
    return max(int(((gaps > low - slack) & (gaps < low + step + slack)).sum()) for low in lows)


def in_larger_units(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """For a whole number that is rounded, as kilobytes are, or the minutes that reading takes."""
    divisors = [each for word, some in _UNITS.items() if target.says({word}) for each in some]
    for term, divisor in product(terms, dict.fromkeys(divisors) if target.term.whole else ()):
        values = term.values / divisor
        if (abs(values - target.values)[target.rare] < 1).mean() > 0.6:
            sql = f"{term.operand}::numeric / {divisor}"
            yield combined(sql, "number", values, [term], 4, _UNITS)


def _is_one_column(term: Term) -> bool:
    return bool(term.column) or (len(term.reads) == 1 and not term.in_document)
