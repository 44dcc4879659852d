"""Lists of a row's children: an array, a JSON list or tally, or a text with marks in it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from scanner.db.sql import literal
from scanner.discover.compounds.documents import canonical, parsed
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import LONGEST_TEXT, Term, as_values, combined
from scanner.discover.names import says_a_count

_MARKS = (",", ", ", " ", "|", ";", "\n", ":")
_BETWEEN_ITEMS = r'[\]\[{}",|;: ]+'
_PROBES = 12


def lists(target: Target, frame: Frame, orders: list[Term]) -> Iterator[Term]:
    """`orders` are the fields that the children may be in the order of."""
    if target.kind not in ("text", "json", "array") or target.term.is_id:
        return
    several = target.telling & (frame.sizes > 1)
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
                yield from _written(target, frame, field, field, marks, distinct=True)
                yield from _in_any_order(target, frame, field, marks)


def tallies(target: Target, frame: Frame) -> Iterator[Term]:
    """A JSON object that says how many children there are of each sort."""
    documents = map(parsed, target.values[target.rare]) if target.kind == "json" else ()
    names = {name for each in documents if isinstance(each, dict) for name in each}
    for sort in (field for field in frame.fields if names and field.kind == "text"):
        if sort.has_nulls or len(names & sort.counts.keys()) < 0.8 * len(names):
            continue
        counts = [Counter[str]() for _ in range(frame.size)]
        for owner, name in zip(frame.owners.tolist(), sort.values, strict=True):
            counts[owner][name] += 1
        ending = f" group by {sort.sql}"
        groups = frame.summary(
            f"{sort.sql} as name, count(*)", "", frame.owners, [sort], ending=ending
        )
        sql = f"(select coalesce(jsonb_object_agg(name, count), '{{}}') from {groups.sql} sorts)"
        values = as_values(map(canonical, counts), "json")
        yield combined(sql, "json", values, [groups], 4, ("count", "total"), loose=False)


def ancestors(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """In a tree: the parent's array, and then the parent's id or the row's own."""
    if target.kind != "array":
        return
    own = (term for term in terms if term.is_id and term.column and not term.paths)
    ids = [term for term in own if term.kind == "text" or term.whole]
    for above, last in product((term for term in terms if term.column == target.column), ids):
        items = [_items(last, [n]) for n in range(len(last.values))]
        arrays = (
            [*(parsed(text) or ()), *item] for text, item in zip(above.values, items, strict=True)
        )
        sql = f"array_append({above.sql}, {last.sql})"
        sql = f"array_remove({sql}, null)" if last.has_nulls else sql
        values = as_values(map(canonical, arrays), "array")
        yield combined(sql, "array", values, [above, last], 2, ("path", "ancestor"), loose=False)


def _is_made_of(text: str, items: list[Any]) -> bool:
    texts = [str(item) for item in items]
    room = sum(map(len, texts)) + 4 * len(texts)
    return len(text) <= room and (len(text) == LONGEST_TEXT or all(t in text for t in texts))


def _items(field: Term, places: Any) -> list[Any]:
    values = field.values[places][~field.nulls[places]].tolist()
    return list(values) if field.kind == "text" else [int(value) for value in values]


def _by_owner(frame: Frame, field: Term, places: Any) -> list[list[Any]]:
    """The items at these places, none of which is NULL, in their order."""
    groups: list[list[Any]] = [[] for _ in range(frame.size)]
    for owner, item in zip(frame.owners[places].tolist(), _items(field, places), strict=True):
        groups[owner].append(item)
    return groups


def _written(
    target: Target, frame: Frame, field: Term, order: Term, marks: list[str], distinct: bool = False
) -> Iterator[Term]:
    known = np.flatnonzero(~order.nulls)
    places = known[np.argsort(order.values[known], kind="stable")]
    groups = _by_owner(frame, field, places[~field.nulls[places]])
    by, once = f"order by {order.sql}", "distinct " * distinct
    if distinct:
        groups = [list(dict.fromkeys(items)) for items in groups]
        if sum(len(items) > 1 for items in groups) < 2:
            return  # it is a copy of any one child's
    for term in _spelt(target, frame, field, groups, marks, once, by):
        cost = term.cost + (distinct or order is not field)
        yield replace(term, reads=term.reads | order.reads, cost=cost)


def _in_any_order(target: Target, frame: Frame, field: Term, marks: list[str]) -> Iterator[Term]:
    """Items that are there keep their places, and those that are missing come last."""
    stored = [re.split(_BETWEEN_ITEMS, text or "") for text in target.values]
    groups = _by_owner(frame, field, np.flatnonzero(~field.nulls))
    for items, texts in zip(groups, stored, strict=True):
        place = {text: n for n, text in enumerate(texts)}
        items.sort(key=lambda item: (place.get(str(item), len(texts)), item))
    texts_sql = f"regexp_split_to_array({target.term.sql}::text, {literal(_BETWEEN_ITEMS)})"
    by = f"order by array_position({texts_sql}, {field.text}), {field.sql}"
    for term in _spelt(target, frame, field, groups, marks, "", by):
        yield replace(term, cost=term.cost + 4)


def _spelt(
    target: Target,
    frame: Frame,
    field: Term,
    groups: list[list[Any]],
    marks: list[str],
    once: str,
    by: str,
) -> Iterator[Term]:
    """Each way to write the rows' items in the column's type."""
    ways = {}
    if target.kind != "text":
        texts = [canonical(items or None) for items in groups]
        ways[f"{'jsonb' if target.kind == 'json' else 'array'}_agg({once}{field.sql} {by})"] = texts
    elif all(text.startswith("[") for text in target.values[target.rare]):
        compact = partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
        texts = [compact(items)[:LONGEST_TEXT] if items else None for items in groups]
        ways[f"to_json(array_agg({once}{field.sql} {by}))::text"] = texts
    elif not once or field.text == field.sql:  # PostgreSQL orders those by their text
        for mark in marks:
            texts = [mark.join(map(str, items))[:LONGEST_TEXT] or None for items in groups]
            ways[f"string_agg({once}{field.text}, {literal(mark)} {by})"] = texts
    for call, values in ways.items():
        term = frame.summary(call, target.kind, as_values(values, "text"), [field], (), ("list",))
        yield replace(term, cost=term.cost + 3)


def lengths(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """The number of items in one of the row's texts. The marks between them come from the data."""
    if not (target.term.is_amount and target.term.whole and says_a_count(target.column.name)):
        return
    rows = np.flatnonzero(target.values > 1)[:_PROBES]
    for term in (term for term in terms if term.kind == "text" and term.column and not term.paths):
        fitting = Counter(
            mark
            for text, items in zip(term.values[rows], target.values[rows], strict=True)
            for mark in sorted({*re.findall(r"\W+", text or ""), *re.findall(r"\W", text or "")})
            if text.count(mark) == items - 1
        )
        for mark in (mark for mark, times in fitting.items() if 2 * times > len(rows)):
            sql = f"cardinality(string_to_array({term.text}, {literal(mark)}))"
            values = (None if t is None else bool(t) + t.count(mark) for t in term.values)
            names = ("count", "num", "number", "total")
            yield combined(sql, "number", as_values(values, "number"), [term], 3, names, False)
