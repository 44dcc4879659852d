"""The period that a moment lies in, as a time, a text or a number. Days begin in UTC."""

from collections.abc import Iterator, Sequence

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, Values, as_values, combined
from scanner.discover.periods import LABELS

_NAMES = ("period", "bucket", "date", "hour", "day", "week", "month", "quarter", "year")
_STARTS = {"hour": "h", "day": "D", "month": "M", "year": "Y"}
_WEEK, _FIRST_MONDAY, _MOST_MOMENTS = 7 * 86400, 4 * 86400, 6


def periods(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    if not target.says({*_NAMES}):
        return
    for term in _moments([term for term in terms if term.column]):
        moment = _in_utc(term)
        if target.kind in TIMES[:3]:
            yield from _starts(target.kind, term, moment)
        elif target.kind in ("text", "number"):
            yield from _labels(target.kind, term, moment)


def written_dates(terms: Sequence[Term]) -> Iterator[Term]:
    """Of the row's own times, as they stand in a file's path or in an invoice's number."""
    for term in _moments([term for term in terms if term.column and not term.paths]):
        yield from _labels("text", term, _in_utc(term))
        yield from _labels("text", term, _in_utc(term), "/")


def _moments(columns: Sequence[Term]) -> list[Term]:
    times = [term for term in columns if term.kind in TIMES[:3]]
    return [*times, *_from_numbers(columns)][:_MOST_MOMENTS]


def _from_numbers(terms: Sequence[Term]) -> Iterator[Term]:
    """Seconds or milliseconds since 1970."""
    for term in terms:
        if term.is_amount and term.is_a_time:
            unit, by = (1000, " / 1000.0") if np.nanmax(term.values) > 1e11 else (1, "")
            sql = f"to_timestamp({term.operand}{by})"
            yield combined(sql, TIMES[0], term.values / unit, [term], 1, loose=False)


def _in_utc(term: Term) -> str:
    return f"{term.operand} at time zone 'UTC'" if term.kind == TIMES[0] else term.sql


def _starts(kind: str, term: Term, moment: str) -> Iterator[Term]:
    starts = {name: _cut(term, unit) for name, unit in _STARTS.items()}
    starts["quarter"] = starts["month"] - starts["month"].astype(int) % 3
    seconds = {
        name: np.where(np.isnat(start), np.nan, start.astype("datetime64[s]").astype(float))
        for name, start in starts.items()
    }
    seconds["week"] = (term.values - _FIRST_MONDAY) // _WEEK * _WEEK + _FIRST_MONDAY
    ending = {TIMES[0]: " at time zone 'UTC'", TIMES[1]: "", TIMES[2]: "::date"}[kind]
    bare = f"{moment}::timestamp" if term.kind == "date" else moment
    for name, values in seconds.items():
        sql = f"date_trunc('{name}', {bare}){ending}"
        yield combined(sql, kind, values, [term], 3, (name, *_NAMES[:3]), kind == TIMES[0])


def _labels(kind: str, term: Term, moment: str, hyphen: str = "-") -> Iterator[Term]:
    for pattern, (unit, _) in LABELS.items():
        mark = hyphen if "-" in pattern else ""
        if (kind == "number" and mark) or (hyphen != "-" and not mark):
            continue
        texts = _cut(term, _STARTS[unit]).astype(str).tolist()
        values = as_values((None if t == "NaT" else t.replace("-", mark) for t in texts), kind)
        written = pattern.replace("-", mark)
        sql = f"to_char({moment}, '{written}'){'::integer' if kind == 'number' else ''}"
        yield combined(sql, kind, values, [term], 3, _NAMES, loose=False)


def _cut(term: Term, unit: str) -> Values:
    seconds = np.where(np.isfinite(term.values), np.floor(term.values), np.nan)
    return np.asarray(seconds.astype("datetime64[s]").astype(f"datetime64[{unit}]"))
