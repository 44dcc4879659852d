"""Numbers that are sums, products or ratios of terms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations, islice, product

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, Values, combined, constant, mixing
from scanner.discover.compounds.weights import Weighted, added
from scanner.discover.names import REMAINDERS, looks_derived
from scanner.discover.sample import is_whole

SUMS = ("sum", "total", "subtotal", "balance")
_QUANTITIES, _PRICES = {"quantity", "qty", "unit", "hour"}, ("price", "cost", "rate", "weight")
_MOST_TERMS, _MOST_TRIED, _MOST_BASES = 40, 60, 8
_PROBES, _PROBE_SETS = 12, 4  # rows in a set: one of the sets should be free of drift
_RATES = {"percent", "percentage", "pct", "rate", "vat"}
_SHARES = ("tax", "vat", "discount", "incl", "excl", "net", "gross", "fee")
_RATIOS = ("percent", "percentage", "pct", "ratio", "avg", "average", "mean", "per", "rate", "unit")
SPANS = ("duration", "elapsed", "runtime", "second", "ms", "minute", "hour", "day", "length")
_DEADLINES = {"due", "expire", "expiry", "expiration", "deadline", "until", "end", "start"}
_EPOCHS = ("epoch", "unix", "timestamp", "ts", "time", "date")
_STEPS = ((86400, "days"), (3600, "hours"), (60, "minutes"))
_CONVERSIONS = (60, 3600, 86400, 1024**2)
UNITS = {"": 1, " * 1000": 1000, " / 60": 1 / 60, " / 3600": 1 / 3600, " / 86400": 1 / 86400}


def amounts(terms: Sequence[Term]) -> list[Term]:
    """The cheapest, and of those with the same values only one."""
    kept: dict[bytes, Term] = {}
    for term in sorted((t for t in terms if t.is_amount and t.varies), key=lambda t: t.cost):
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
    which, signs = _pairs(len(terms))
    telling, tried = np.flatnonzero(target.telling), set[tuple[tuple[int, int], ...]]()
    sets = [telling[first : first + _PROBES] for first in range(0, len(telling), _PROBES)]
    for rows in [np.flatnonzero(~target.term.nulls), *sets[: _PROBE_SETS * drifted]]:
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
def _pairs(terms: int) -> tuple[Values, Values]:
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


def scaled(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """One term in another unit, as cents are, or times a round number, as for a fixed tax."""
    for term in (term for term in terms if term.column and target.likeness(term)):
        ratios = (target.values / term.values)[target.rare]
        if not len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
            continue
        ratio = float(np.sort(ratios)[len(ratios) // 2])
        size = max(ratio, 1 / ratio, key=abs)
        units = (unit for unit in _CONVERSIONS if abs(size / unit - 1) < 0.03)  # it may be cut
        if (number := next(units, float(f"{size:.4g}"))) != 1:
            sign, factor = ("*", number) if size == ratio else ("/", 1 / number)
            sql = f"{term.operand}::numeric {sign} {constant(number, 'number')}"
            yield combined(sql, "number", term.values * factor, [term], 8 + (sign == "/"))


def thresholds(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """A flag that is set once a count or a total reaches some number, or until it does."""
    is_set = target.values == 1
    for term in terms:
        worked_out = term.aggregate or (term.column and looks_derived(term.column.name))
        if not (worked_out and term.is_amount) or term.has_nulls or len(term.counts) < 3:
            continue
        for sign, above in ((">=", is_set), ("<", ~is_set)):
            below, least = term.values[~above].max(initial=0), term.values[above].min(initial=1e15)
            if 0 < below < least < 1e15:
                sql = f"{term.operand} {sign} {constant(_roundest(below, least), 'number')}"
                sql = sql if target.kind == "boolean" else f"({sql})::integer"
                yield combined(sql, target.kind, is_set * 1.0, [term], 7)


def _roundest(below: float, least: float) -> float:
    """A number above the first, and no greater than the second."""
    steps = (10.0**power * part for power in range(15, -3, -1) for part in (1, 0.5))
    return next((least // step * step for step in steps if least // step * step > below), least)


def products(target: Target, numbers: Sequence[Term]) -> Iterator[Term]:
    """A term times another, or times what a rate or a division makes of another."""
    factors = [factor for term in numbers for factor in _factors(term)]
    if any(term.words & _RATES for term in numbers):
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


def extended(amounts: Sequence[Term]) -> Iterator[Term]:
    """A quantity times a price."""
    for one, other in product(amounts, repeat=2):
        if one.words & _QUANTITIES and any(word.endswith(_PRICES) for word in other.words):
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


@lru_cache(maxsize=256)
def _factors(term: Term) -> list[Term]:
    """The SQL of each begins with its operator."""
    it, values = f"{term.operand}::numeric", term.values
    inverse = 1 / np.where(values == 0, np.nan, values)
    ways = [
        (f"* {it}", values, ("total", "amount")),
        (f"/ nullif({it}, 0)", inverse, _RATIOS),
        (f"* 100 / nullif({it}, 0)", 100 * inverse, _RATIOS),
    ]
    if term.words & _RATES and not (values < 0).any():
        one = 100 if max(term.counts) > 1 else 1
        by = " / 100" if one == 100 else ""
        ways += [
            (f"* {it}{by}", values / one, _SHARES),
            (f"* ({one} + {it}){by}", 1 + values / one, _SHARES),
            (f"* ({one} - {it}){by}", 1 - values / one, _SHARES),
            (f"* {one} / ({one} + {it})", one / (one + values), _SHARES),
            (f"* {it} / ({one} + {it})", values / (one + values), _SHARES),
        ]
    return [
        combined(sql, "number", factor, [term], 2 + (n > 0) + 4 * (names == _RATIOS), names)
        for n, (sql, factor, names) in enumerate(ways)
    ]


def is_a_span(target: Target) -> bool:
    return target.kind == "interval" or (target.term.is_amount and target.says({*SPANS, "time"}))


def spans(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """The time from one moment to another, or a moment that is some time after another."""
    moments = [term for term in terms if term.kind in TIMES[:3]][:_PROBES]
    if target.kind == "date":
        days = [term for term in terms if term.is_amount and term.whole and term.column]
        for start, span in product((term for term in moments if term.kind == "date"), days):
            if target.share(values := start.values + 86400 * span.values) > 0.5:
                sql = f"{start.operand} + {span.operand}::integer"
                yield combined(sql, "date", values, [start, span], 1, ("due", "end", "expire"))
    if target.kind in TIMES[:2]:
        for span in (term for term in terms if term.kind == "interval"):
            for start in (term for term in moments if term.kind == target.kind):
                values = np.round(start.values + span.values, 6)
                yield combined(
                    f"{start.operand} + {span.operand}", start.kind, values, [start, span]
                )
    if not is_a_span(target):
        return
    for end in moments:
        for start in (term for term in moments if term.kind == end.kind and term is not end):
            between, seconds = f"{end.operand} - {start.operand}", end.values - start.values
            if end.kind == "date":
                yield combined(between, "number", seconds / 86400, [end, start], 1, SPANS)
            elif target.kind == "interval":
                yield combined(between, "interval", np.round(seconds, 6), [end, start], 1, SPANS)
            else:
                for sql, factor in UNITS.items():
                    sql, values = (
                        f"extract(epoch from {between}){sql}",
                        np.round(seconds, 6) * factor,
                    )
                    yield combined(sql, "number", values, [end, start], 2, SPANS)


def deadlines(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """A moment that is a fixed time after another, or one of a few such times."""
    if target.kind not in TIMES[:3] or not target.says(_DEADLINES):
        return
    for start in [term for term in terms if term.kind == target.kind and term.column][:_PROBES]:
        gaps = Counter(np.round(target.values - start.values, 6)[target.telling].tolist())
        for gap, times in gaps.most_common(4):
            if gap > 0 and gap % 60 == 0 and times >= max(3, gaps.total() / 10):
                size, name = next(pair for pair in _STEPS if gap % pair[0] == 0)
                span = f"interval '{gap // size:.0f} {name}'"
                sql = f"{start.operand} + {f'{gap // size:.0f}' if start.kind == 'date' else span}"
                values = np.round(start.values + gap, 6)
                yield combined(sql, target.kind, values, [start], 3, _DEADLINES)


def moments(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """The same moment in another type: with or without a zone, as its day, or as a number."""
    for term in terms:
        if term.kind in TIMES[:2] and target.term.is_amount and max(target.term.counts) > 1e8:
            for unit, by in ((1, ""), (1000, " * 1000")):
                sql, values = f"floor(extract(epoch from {term.sql}){by})", term.values * unit
                values = np.floor(np.round(values, 3))
                yield combined(sql, "number", values, [term], 2, _EPOCHS, loose=False)
        if term.kind == target.kind or TIMES[0] not in (term.kind, target.kind):
            continue
        if {term.kind, target.kind} == {*TIMES[:2]}:
            yield combined(
                f"{term.operand} at time zone 'UTC'", target.kind, term.values, [term], 1
            )
        elif target.kind == "date":
            day = f"({term.operand} at time zone 'UTC')::date"
            yield combined(day, "date", term.values // 86400 * 86400, [term], 1, loose=False)
        elif term.is_amount and np.nanmax(term.values) > 1e8:
            for unit, by in ((1, ""), (1000, " / 1000.0")):
                sql = f"to_timestamp({term.operand}{by})"
                yield combined(sql, target.kind, term.values / unit, [term], 2, loose=False)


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


def _rounded(target: Target, term: Term) -> Iterator[Term]:
    exact = np.round(term.values, 9)
    ways = {"trunc({})": np.trunc(exact), "ceil({})": np.ceil(exact)} if target.term.whole else {}
    for places in (0,) if is_whole(target.column) else (2, 1, 0, 4):
        rounded = np.trunc(np.round(exact * 10**places, 6) + np.copysign(0.5, exact)) / 10**places
        ways[f"round({{}}, {places})" if places else "round({})"] = rounded
    for template, values in ways.items():
        sql = term.sql if "::numeric " in term.sql else f"{term.operand}::numeric"
        yield combined(template.format(sql), "number", values, [term], 1.5, loose=False)
