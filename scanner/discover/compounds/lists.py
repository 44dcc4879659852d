"""Lists of a row's children: an array, a JSON list, or a text with a mark between its items."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from scanner.db.sql import literal
from scanner.discover.compounds.documents import canonical
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import LONGEST_TEXT, Term, as_values

_MARKS = (",", ", ", " ", "|", ";", "\n", ":")
_PROBES = 12


def lists(target: Target, frame: Frame, orders: list[Term]) -> Iterator[Term]:
    """`orders` are the fields that the children may be in the order of."""
    if target.kind not in ("text", "json", "array") or target.term.is_id:
        return
    several = target.telling & (frame.sums(np.ones(len(frame.owners))) > 1)
    probes = [
        (target.values[n], np.flatnonzero(frame.owners == n))
        for n in np.flatnonzero(several)[:_PROBES]
    ]
    marks = [mark for mark in _MARKS if 2 * sum(mark in text for text, _ in probes) >= len(probes)]
    if len(probes) < 2 or not marks:
        return
    for field in frame.fields:
        if field.kind == "text" or field.whole:
            held = [_is_made_of(text, _items(field, its)) for text, its in probes]
            if sum(held) >= 0.6 * len(held):
                for order in dict.fromkeys([field, *orders]):
                    yield from _written(target, frame, field, order, marks)


def _is_made_of(text: str, items: list[Any]) -> bool:
    texts = [str(item) for item in items]
    room = sum(map(len, texts)) + 4 * len(texts)
    return len(text) <= room and (len(text) == LONGEST_TEXT or all(t in text for t in texts))


def _items(field: Term, places: Any) -> list[Any]:
    values = field.values[places][~field.nulls[places]].tolist()
    return list(values) if field.kind == "text" else [int(value) for value in values]


def _written(
    target: Target, frame: Frame, field: Term, order: Term, marks: list[str]
) -> Iterator[Term]:
    known = np.flatnonzero(~order.nulls)
    places = known[np.argsort(order.values[known], kind="stable")]
    places = places[~field.nulls[places]]
    groups: list[list[Any]] = [[] for _ in range(frame.size)]
    for owner, item in zip(frame.owners[places].tolist(), _items(field, places), strict=True):
        groups[owner].append(item)
    by = f"order by {order.sql}"
    ways = {}
    if target.kind == "text":
        for mark in marks:
            texts = [mark.join(map(str, items))[:LONGEST_TEXT] or None for items in groups]
            ways[f"string_agg({field.text}, {literal(mark)} {by})"] = texts
    else:
        texts = [canonical(items or None) for items in groups]
        ways[f"{'jsonb' if target.kind == 'json' else 'array'}_agg({field.sql} {by})"] = texts
    for call, values in ways.items():
        term = frame.summary(call, target.kind, as_values(values, "text"), [field], (), ("list",))
        yield replace(
            term, reads=term.reads | order.reads, cost=term.cost + 3 + (order is not field)
        )
