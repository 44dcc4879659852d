"""Spans of time, and moments that follow from other moments."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, combined
from scanner.discover.names import REMAINDERS

SPANS = ("duration", "elapsed", "runtime", "second", "ms", "minute", "hour", "day", "length")
_DEADLINES = {"due", "expire", "expiry", "expiration", "deadline", "until", "end", "start"}
_EPOCHS = ("epoch", "unix", "timestamp", "ts", "time", "date")
_STEPS = ((86400, "days"), (3600, "hours"), (60, "minutes"))
_UNITS = {"": 1, " * 1000": 1000, " / 60": 1 / 60, " / 3600": 1 / 3600, " / 86400": 1 / 86400}
_PARTS_OF_A_SPAN = (*REMAINDERS, "net", "pause", "idle", "wait", "busy", "active", "overhead")
_MOST_TERMS = 12


def is_a_span(target: Target) -> bool:
    return target.kind == "interval" or (target.term.is_amount and target.says({*SPANS, "time"}))


def in_units(target: Target, span: Term) -> Iterator[Term]:
    """An interval as it is, or in each unit that a column of numbers may count."""
    if target.kind == "interval":
        yield span
        return
    for unit, factor in _UNITS.items():
        sql = f"extract(epoch from {span.sql}){unit}"
        yield combined(sql, "number", span.values * factor, [span], 1, loose=bool(unit))


def day_of(moment: Term) -> Term:
    """In UTC."""
    zoned = f"({moment.operand} at time zone 'UTC')" if moment.kind == TIMES[0] else moment.operand
    days = moment.values // 86400 * 86400
    return combined(f"{zoned}::date", "date", days, [moment], 1, ("day", "date"), loose=False)


def in_seconds(terms: Sequence[Term]) -> Iterator[Term]:
    """Each interval as a number, which can then be scaled or divided by."""
    for term in [term for term in terms if term.kind == "interval"][:_MOST_TERMS]:
        sql = f"extract(epoch from {term.sql})"
        yield combined(sql, "number", term.values, [term], 1, SPANS, loose=False)


def ends(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """A moment that is an interval after another, or some number of days, hours or the like."""
    if target.kind not in TIMES[:3]:
        return
    steps = [(span, *step) for span in terms for step in _steps(target.kind, span)]
    if not steps:
        return
    table = np.array([seconds * span.values for span, _, seconds in steps])
    telling = np.where(table == 0, np.nan, table)[:, target.rare]
    for start in [term for term in terms if term.kind == target.kind][:_MOST_TERMS]:
        hits = np.round(start.values[target.rare] + telling, 6) == target.values[target.rare]
        for n in np.flatnonzero(hits.mean(axis=1) > 0.3):
            (span, unit, _), values = steps[n], np.round(start.values + table[n], 6)
            sql = f"{start.operand} + {span.operand}{unit}"
            yield combined(sql, target.kind, values, [start, span], 1, _DEADLINES)


def _steps(kind: str, span: Term) -> list[tuple[str, int]]:
    """What makes the span something to add to a moment, and the seconds in each of its units."""
    if span.kind == "interval":
        return [] if kind == "date" else [("", 1)]
    if not (span.is_amount and span.whole and span.column):
        return []
    if kind == "date":
        return [("::integer", 86400)]
    return [(f" * interval '1 {name[:-1]}'", size) for size, name in (*_STEPS, (1, "seconds"))]


def spans(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """The time from one moment to another, or two intervals added or taken from each other."""
    if not is_a_span(target):
        return
    moments = [term for term in terms if term.kind in TIMES[:3]][:_MOST_TERMS]
    intervals = [term for term in terms if term.kind == target.kind == "interval"][:_MOST_TERMS]
    for one, other in permutations(intervals, 2):
        for mark, sign, names in (("+", 1, ("total", *SPANS)), ("-", -1, _PARTS_OF_A_SPAN)):
            sql, values = f"{one.operand} {mark} {other.operand}", one.values + sign * other.values
            yield combined(sql, "interval", np.round(values, 6), [one, other], 1, names)
    for end in moments:
        for start in (term for term in moments if term.kind == end.kind and term is not end):
            between, seconds = f"{end.operand} - {start.operand}", end.values - start.values
            if end.kind == "date":
                yield combined(between, "number", seconds / 86400, [end, start], 1, SPANS)
            else:
                span = combined(between, "interval", np.round(seconds, 6), [end, start], 1, SPANS)
                yield from in_units(target, span)


def deadlines(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """A moment that is a fixed time after another, or one of a few such times."""
    if target.kind not in TIMES[:3]:
        return
    share = 0.1 if target.says(_DEADLINES) else 0.9
    for start in [term for term in terms if term.kind == target.kind and term.column][:_MOST_TERMS]:
        gaps = Counter(np.round(target.values - start.values, 6)[target.telling].tolist())
        for gap, times in gaps.most_common(4):
            if gap > 0 and gap % 60 == 0 and times >= max(3, share * gaps.total()):
                size, name = next(pair for pair in _STEPS if gap % pair[0] == 0)
                span = f"interval '{gap // size:.0f} {name}'"
                sql = f"{start.operand} + {f'{gap // size:.0f}' if start.kind == 'date' else span}"
                values = np.round(start.values + gap, 6)
                term = combined(sql, target.kind, values, [start], 3, _DEADLINES)
                yield replace(term, no_habit=True)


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
            yield day_of(term)
        elif term.is_amount and np.nanmax(term.values) > 1e8:
            for unit, by in ((1, ""), (1000, " / 1000.0")):
                sql = f"to_timestamp({term.operand}{by})"
                yield combined(sql, target.kind, term.values / unit, [term], 2, loose=False)
