"""Numbers that are sums, products or ratios of terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations, islice, product

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term, Values, combined, constant, mixing
from scanner.discover.compounds.times import SPANS
from scanner.discover.compounds.weights import Weighted, added
from scanner.discover.names import REMAINDERS, is_quantity_and_price
from scanner.discover.sample import unit

SUMS = ("sum", "total", "subtotal", "balance")
_MOST_TERMS, _MOST_TRIED, _MOST_BASES, _MOST_CHARGES = 40, 60, 8, 2
_PROBES, _PROBE_SETS = 12, 4  # rows in a set: one of the sets should be free of drift
_RATES = {"percent", "percentage", "pct", "rate", "vat"}
_MAY_BE_RATES = {*_RATES, "discount", "tax", "markup", "commission"}  # or amounts
_SHARES = ("tax", "vat", "discount", "incl", "excl", "net", "gross", "fee")
_CHARGES = {"shipping", "freight", "delivery", "postage", "fee", "surcharge", "tip"}
_RATIOS = ("percent", "percentage", "pct", "ratio", "avg", "average", "mean", "per", "rate", "unit")
_IN_AN_HOUR, _COSTS = (60, 3600), ("cost", "amount", "total", "price", "pay", "charge", "fee")
_SPEEDS = ("speed", "velocity", "throughput", "pace", "rate", "per")
_OF_A_SPEED = (3.6, 60, 1000, 3600)  # the first makes km/h of metres and seconds


def amounts(target: Target, terms: Sequence[Term]) -> list[Term]:
    """The cheapest or best named, and of those with the same values only one."""
    kept: dict[bytes, Term] = {}
    varied = [term for term in terms if term.is_amount and term.varies]
    if target.term.is_a_time:  # whatever is mostly 0 could be added to any time that nearly fits
        varied = [term for term in varied if not term.paths or term.or_zero.values.all()]
    for term in sorted(varied, key=lambda term: term.cost - 2 * target.likeness(term)):
        if np.isfinite(term.or_zero.values).all():
            kept.setdefault(term.or_zero.values.tobytes(), term)
    return list(kept.values())[:_MOST_TERMS]


def signed_sums(target: Target, numbers: Sequence[Term]) -> Iterator[Term]:
    """Up to four terms, added or taken away.

    Each term's values in some rows are mixed into one number, so that a sum holds in all of those
    rows only if it holds for those numbers. Two pairs that make the target are then looked up.
    """
    drifted = target.may_have_drifted
    terms = [term.or_zero for term in numbers][: _MOST_TERMS if drifted else _MOST_TERMS // 2]
    if len(terms) < 2:
        return
    table, stored = np.array([term.values for term in terms]), target.term.or_zero.values
    which, signs = signed_pairs(len(terms))
    telling, tried = np.flatnonzero(target.telling), set[tuple[tuple[int, int], ...]]()
    sets = [telling[first : first + _PROBES] for first in range(0, len(telling), _PROBES)]
    for rows in [np.flatnonzero(stored), *sets[: _PROBE_SETS * drifted]]:
        mix = mixing(len(rows))
        mixed = (np.append(table[:, rows] @ mix, 0)[which] * signs).sum(axis=1)
        order = np.argsort(mixed)
        mixed, wanted = mixed[order], stored[rows] @ mix
        room = 1e-10 * abs(wanted) + 1e-9
        low, high = (
            np.searchsorted(mixed, (wanted + end - mixed)[::-1])[::-1] for end in (-room, room)
        )
        found, met = set(), np.flatnonzero(high > low)
        for place in met[np.argsort(order[met])][:_MOST_TRIED]:
            one = order[place]
            for other in np.sort(order[low[place] : high[place]])[:_PROBES]:
                four = zip(which[[one, other]].flat, signs[[one, other]].flat, strict=True)
                parts = sorted((int(n), int(sign)) for n, sign in four if n < len(terms))
                if len(dict(parts)) == len(parts) > 1:
                    found.add(tuple(parts))
        for blend in sorted(found - tried, key=lambda each: (len(each), each))[:_MOST_TRIED]:
            tried.add(blend)
            if target.share(np.sum([sign * table[n] for n, sign in blend], axis=0)) >= 0.5:
                yield added([Weighted(sign, terms[n]) for n, sign in blend])
        if found and len(rows) > _PROBES:
            return


@cache
def signed_pairs(terms: int) -> tuple[Values, Values]:
    """Each choice of none, one or two terms with their signs. The last place stands for none."""
    pairs = [(terms, terms, 1, 1)] + [(a, terms, s, 1) for a in range(terms) for s in (1, -1)]
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    pairs += [(a, b, *both) for b in range(terms) for a in range(b) for both in signs]
    return np.array(pairs)[:, :2], np.array(pairs)[:, 2:]


def shifted(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """One term and a constant, as a version that is one more than the last."""
    for term in terms:
        extreme = (term.aggregate or "").startswith(("max(", "min("))
        if term.kind != "number" or not (extreme or target.likeness(term)):
            continue
        gaps = np.sort((target.values - term.values)[target.telling & ~term.nulls])
        gap = gaps[len(gaps) // 2] if len(gaps) else 0
        if gap and np.isfinite(gap) and (gaps == gap).mean() > 0.6:
            sql = f"{term.operand} {'+' if gap > 0 else '-'} {constant(abs(gap), 'number')}"
            yield combined(sql, "number", term.values + gap, [term], 2 + np.log2(1 + abs(gap)))


def products(target: Target, numbers: Sequence[Term]) -> Iterator[Term]:
    """A term times another, or times what a rate or a division makes of another."""
    factors = [factor for term in numbers for factor in _factors(term)]
    if target.says({*_RATIOS}):
        factors += [factor for whole in _wholes(numbers) for factor in _divisions(whole)]
    if any(map(_may_be_a_rate, numbers)):
        numbers = [*numbers, *_bases(numbers)]
    rows = np.flatnonzero(target.telling)[: 2 * _PROBES]
    if not (numbers and len(rows)):
        return
    ours, theirs = (np.array([t.values[rows] for t in terms]) for terms in (numbers, factors))
    gaps = abs(ours[:, None] * theirs[None] - target.values[rows])
    near = (gaps < target.rounding).mean(axis=2)
    for place in np.argsort(-near, axis=None, kind="stable")[: _MOST_TRIED // 3]:
        a, b = divmod(int(place), len(factors))
        one, factor = numbers[a], factors[b]
        if near[a, b] >= 0.5 and not factor.reads <= one.reads:
            sql = f"{one.operand}::numeric {factor.sql}"
            yield combined(sql, "number", one.values * factor.values, [one, factor])


def with_a_charge(target: Target, numbers: Sequence[Term]) -> Iterator[Term]:
    """A product and one of the row's amounts on top, as shipping is on a price with its tax."""
    own = [term for term in numbers if not term.paths]
    has_a_rate = any(map(_may_be_a_rate, numbers))
    charges = [term for term in own if has_a_rate and term.words & _CHARGES]
    if any(map(_is_a_time, own)):  # as parts are on the hours worked
        smaller = (term for term in own if not (term.or_zero.values > target.values).any())
        charges += (term for term in smaller if target.goes_with(term.or_zero.values))
    for charge in (term.or_zero for term in charges[:_MOST_CHARGES]):
        rest = replace(target, term=replace(target.term, values=target.values - charge.values))
        for term in products(rest, [each for each in numbers if each.reads != charge.reads]):
            yield added([Weighted(1, term), Weighted(1, charge)])


def _is_a_time(term: Term) -> bool:
    """Which may be paid for by the hour."""
    return not term.words.isdisjoint(("minute", "second", "sec", "duration"))


def _may_be_a_rate(term: Term) -> bool:
    if not term.words & _MAY_BE_RATES or (term.values < 0).any():
        return False
    return bool(term.words & _RATES or (term.column and not (term.values > 100).any()))


def extended(amounts: Sequence[Term]) -> Iterator[Term]:
    """A quantity times a price."""
    for one, other in product(amounts, repeat=2):
        if is_quantity_and_price(one.words, other.words):
            sql = f"{one.operand}::numeric * {other.operand}::numeric"
            values = one.values * other.values
            yield combined(sql, "number", values, [one, other], -1, (*SUMS, "amount"))


def _bases(numbers: Sequence[Term]) -> Iterator[Term]:
    """What a rate may be taken of: a quantity times a price, or two of the row's own amounts."""
    own = [term for term in numbers if not (term.paths or term.words & (_RATES | REMAINDERS))]
    del own[_MOST_BASES:]
    yield from islice(extended(own), _MOST_BASES)
    for one, other in combinations(own, 2):
        yield added([Weighted(1, one), Weighted(1, other)])
        yield added([Weighted(1, one), Weighted(-1, other)])


def _wholes(numbers: Sequence[Term]) -> Iterator[Term]:
    """What a share may be taken of: two or three of the row's counts, such as wins and losses."""
    counts = [term for term in numbers if term.whole and term.column and not term.paths]
    for size in (2, 3):
        for some in combinations(counts[:_MOST_BASES], size):
            yield added([Weighted(1, term) for term in some])


@lru_cache(maxsize=256)
def _factors(term: Term) -> list[Term]:
    """The SQL of each begins with its operator."""
    it, values = f"{term.operand}::numeric", term.values
    plain = combined(f"* {it}", "number", values, [term], 2, ("total", "amount"))
    factors = [plain, *_divisions(term)]
    for each in _IN_AN_HOUR if _is_a_time(term) else ():
        factors.append(combined(f"* {it} / {each}", "number", values / each, [term], 4, _COSTS))
    if _may_be_a_rate(term):
        one = 100 if max(term.counts) > 1 else 1
        by = " / 100" if one == 100 else ""
        ways = {
            f"* {it}{by}": values / one,
            f"* ({one} + {it}){by}": 1 + values / one,
            f"* ({one} - {it}){by}": 1 - values / one,
            f"* {one} / ({one} + {it})": one / (one + values),
            f"* {it} / ({one} + {it})": values / (one + values),
        }
        factors += [combined(sql, "number", ways[sql], [term], 3, _SHARES) for sql in ways]
    elif term.column and not ((values < 0) | (values > 100)).any():
        factors.append(combined(f"* {it} / 100", "number", values / 100, [term], 5))
    return factors


def _divisions(term: Term) -> Iterator[Term]:
    """Also in percent, and by a time in the units of a speed."""
    inverse = 1 / np.where(term.values == 0, np.nan, term.values)
    speeds = _OF_A_SPEED if term.words.intersection(SPANS) else ()
    for times in (1, 100, *speeds):
        sql = f"{f'* {times} ' if times != 1 else ''}/ nullif({term.operand}::numeric, 0)"
        names = (*_RATIOS, *_SPEEDS) if speeds else _RATIOS
        yield combined(sql, "number", times * inverse, [term], 7, names)


def unsigned(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """For a column that is never negative: a term that is stopped at 0, or loses its sign."""
    if (target.values < 0).any():
        return
    for term in (term for term in terms if term.kind == "number" and (term.values < 0).any()):
        ways = {"greatest({}, 0)": np.fmax(term.values, 0), "abs({})": abs(term.values)}
        for template, values in ways.items():
            if target.matches(values)[term.values < 0].mean() > 0.5:
                yield combined(template.format(term.sql), "number", values, [term], 2, loose=False)


def roundings(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """For those that are near the column's values, and not yet equal to them."""
    terms = [term for term in terms if term.kind == "number"]
    if not terms:
        return
    table = np.array([term.values for term in terms])
    near = abs(table - target.values)[:, target.rare] < (0.9999 if target.term.whole else 0.1)
    equal = target.matches(table)[:, target.rare]
    for n in np.flatnonzero((near.mean(axis=1) >= 0.5) & (near & ~equal).any(axis=1)):
        yield from _rounded(target, terms[n])


def rounded(values: Values, places: int) -> Values:
    """A half goes away from 0, as it does in PostgreSQL's `numeric`."""
    away = np.round(values * 10**places, 6) + np.copysign(0.5, values)
    return np.asarray(np.trunc(away) / 10**places)


def _rounded(target: Target, term: Term) -> Iterator[Term]:
    exact = np.round(term.values, 9)
    ways = {"trunc({})": np.trunc(exact), "ceil({})": np.ceil(exact)} if target.term.whole else {}
    coarser = [places for places in (2, 1, 0, 4) if 10.0**-places > unit(target.column)]
    for places in coarser or [0]:
        ways[f"round({{}}, {places})" if places else "round({})"] = rounded(exact, places)
    for template, values in ways.items():
        sql = term.sql if "::numeric " in term.sql else f"{term.operand}::numeric"
        yield combined(template.format(sql), "number", values, [term], 1.5, loose=False)
