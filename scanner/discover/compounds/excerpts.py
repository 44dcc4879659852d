"""Values that are cut out of a longer text: a header of a message, or a part of a path."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from scanner.db.sql import literal
from scanner.discover.compounds.documents import seconds
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, as_values, combined
from scanner.discover.names import words

_PROBES, _MOST_SOURCES, _MOST_PLACES, _MOST_TRIED = 10, 4, 4, 5
_LONGEST_LEAD, _MOST_PARTS = 30, 9
_MOMENTS = ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y%m%dT%H%M%S")
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# The last word before a value with the marks on both sides of it, and then the last two.
_LEADS = (re.compile(r"\W?[\w-]*\W{1,3}\Z"), re.compile(r"\W?[\w-]+\W{1,3}[\w-]+\W{1,3}\Z"))


def excerpts(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    held = ~target.term.nulls if target.telling.sum() < _PROBES else target.telling
    rows = np.flatnonzero(held)[:_PROBES]
    spellings = [_spellings(target, value) for value in target.values[rows].tolist()]
    if not all(spellings):
        return
    sources = []
    for term in terms:
        if term.kind == "text" and not term.in_document:
            pairs = zip(spellings, term.values[rows], strict=True)
            found = [_places(ways, text or "") for ways, text in pairs]
            if sum(map(bool, found)) >= 0.7 * len(rows):
                sources.append((term, found))
    for term, found in sorted(sources, key=lambda pair: pair[0].cost)[:_MOST_SOURCES]:
        for sql, cut, cost, names in (*_after_a_lead(found), *_parts(found)):
            yield _converted(target, sql.replace("{}", term.text, 1), term, cut, cost, names)


def _spellings(target: Target, value: object) -> list[str]:
    if isinstance(value, str):
        return [value] if target.kind == "text" and value else []
    assert isinstance(value, float)
    if target.kind == "boolean":
        return [str(bool(value)).lower(), str(bool(value)).upper()]
    with suppress(ValueError, OverflowError, OSError):
        if target.kind in TIMES[:2]:
            return [datetime.fromtimestamp(value, UTC).strftime(way) for way in _MOMENTS]
    return [f"{value:.15g}"] if target.kind == "number" else []


def _places(spellings: Sequence[str], text: str) -> list[tuple[str, str]]:
    """What stands before and after the value, wherever it is a whole word or more of the text."""
    places: list[tuple[str, str]] = []
    for value in spellings:
        start = text.find(value) if value != text else -1
        while start >= 0 and len(places) < _MOST_PLACES:
            before, after = text[:start], text[start + len(value) :].removeprefix("Z")
            glued = before[-1:].isalnum() or (after[:1].isalnum() and value[-1].isalnum())
            if not glued:
                places.append((before, after))
            start = text.find(value, start + 1)
    return places


Cutting = tuple[str, Callable[[str], str | None], float, tuple[str, ...]]


def _after_a_lead(found: Sequence[list[tuple[str, str]]]) -> Iterator[Cutting]:
    """From the same lead, or the start, up to the first of the marks that end it."""
    ends: dict[str, list[str]] = {}
    for places in found:
        seen: dict[str, str] = {}
        for before, after in reversed(places):
            tails = [lead.search(before[-_LONGEST_LEAD:]) for lead in _LEADS]
            leads = {"", before[-1:], *(tail[0] for tail in tails if tail)}
            seen |= dict.fromkeys(leads - {""} if before else leads, after[:1])
        for lead, end in seen.items():
            ends.setdefault(lead, []).append(end)
    for lead in sorted(ends, key=lambda lead: (-len(ends[lead]), -len(lead), lead))[:_MOST_TRIED]:
        if len(ends[lead]) >= 0.6 * len(found):
            marks = _escaped("".join(sorted({*"".join(ends[lead])})))
            # A line may be the first.
            start = f"(?:^|\\n){_escaped(lead[1:])}" if lead[:1] == "\n" else _escaped(lead)
            pattern = f"{start or '^'}({f'[^{marks}]' if marks else '.'}*)"
            cut = partial(_matching, re.compile(pattern, re.DOTALL))
            yield f"substring({{}} from {literal(pattern)})", cut, 4, words(lead)


def _parts(found: Sequence[list[tuple[str, str]]]) -> Iterator[Cutting]:
    """The nth part between marks, the last part, or all that comes before the last."""
    nths, lasts, heads = Counter[tuple[str, int]](), Counter[str](), Counter[str]()
    for before, after in (place for places in found for place in places):
        if (mark := before[-1:] or after[:1]) and after[:1] in ("", mark):
            nths[mark, before.count(mark) + 1] += 1
        if before and not after:
            lasts[before[-1]] += 1
        if not before and after and not after[0].isalnum():
            heads[after[0]] += 1
    for (mark, n), times in nths.most_common(2):
        if n <= _MOST_PARTS and times >= 0.6 * len(found):
            yield f"split_part({{}}, {literal(mark)}, {n})", partial(_nth, mark, n), 4, ()
    for counts, way in ((lasts, "([^{0}]*)$"), (heads, "^(.*){0}")):
        for mark, _ in counts.most_common(1):
            pattern = way.format(_escaped(mark))
            cut = partial(_matching, re.compile(pattern, re.DOTALL))
            yield f"substring({{}} from {literal(pattern)})", cut, 5, ()


def _escaped(text: str) -> str:
    """For a pattern that Python and PostgreSQL read alike."""
    return "".join(_ESCAPES.get(c) or ("\\" + c if c in "\\.^$*+?()[]{}|-" else c) for c in text)


def _matching(pattern: re.Pattern[str], text: str) -> str | None:
    return match[1] if (match := pattern.search(text)) else None


def _nth(mark: str, n: int, text: str) -> str:
    return "".join(text.split(mark)[n - 1 : n])


def _converted(
    target: Target,
    sql: str,
    source: Term,
    cut: Callable[[str], str | None],
    cost: float,
    names: tuple[str, ...],
) -> Term:
    texts = [None if text is None else cut(text) for text in source.values]
    if "" in texts and "" not in target.term.counts:
        sql, texts = f"nullif({sql}, '')", [text or None for text in texts]
    values: Sequence[object] = texts
    if target.kind != "text":
        sql += f"::{'numeric' if target.kind == 'number' else target.kind}"
        values = [_number(target.kind, text) for text in texts]
    term = combined(sql, target.kind, as_values(values, target.kind), [source], cost, names, False)
    return replace(term, cut_out=True, in_document=bool(names) or not target.is_few)


def _number(kind: str, text: str | None) -> float | None:
    """What PostgreSQL could not read is infinite here, and so wrong."""
    if text is None:
        return None
    with suppress(ValueError, KeyError, OverflowError):
        if kind == "boolean":
            return {"true": 1, "false": 0}[text.lower()]
        return float(text) if kind == "number" else seconds(text)
    return np.inf
