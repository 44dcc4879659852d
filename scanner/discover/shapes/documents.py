"""Columns that repeat a field of a JSON document, in their own row or in its parent."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from asyncpg import Record

from scanner.db.sql import literal
from scanner.discover.found import Found
from scanner.discover.links import Link
from scanner.discover.paths import Hop
from scanner.discover.sample import Sample, kind_of, stored
from scanner.discover.shapes.fit import Fit
from scanner.discover.shapes.subject import SQL, Subject, computed
from scanner.plan.tables import Column

_ROWS, _LONGEST, _DEEPEST, _LONGEST_TEXT = 300, 20_000, 5, 200
_DOUBT = "the document may follow from the column, or be kept as it once was"
_KINDS = {"text": (str,), "number": (int, float), "boolean": (bool,)}
Place = tuple[str, ...]


class _Document(NamedTuple):
    sample: Sample
    column: Column
    hop: Hop | None  # to the parent that holds it

    def reading(self, start: Sample, value: str) -> str:
        """SQL for a value of the document, for which `value` has `{}`."""
        own = self.hop.alias if self.hop else start.table.alias
        sql = value.replace("{}", f"{own}.{self.column.quoted}", 1)
        if not self.hop:
            return sql
        on = " and ".join(self.hop.on(start.table.alias, self.hop.starts))
        return f"select {sql} from {self.hop.source} where {on}"


async def document_fields(subject: Subject) -> list[Found]:
    sample = subject.sample
    keyed = sample.key.columns if sample.key else subject.varied
    targets = [
        c for c in subject.varied if kind_of(c) in _KINDS and not (c.generated or c in keyed)
    ]
    found = []
    for document in _documents(subject) if targets else ():
        text = document.reading(
            sample, str(SQL["short_text"].format(most=str(_LONGEST), text="{}"))
        )
        held = [stored(sample.table.alias, column) for column in targets]
        rows = await computed(subject.reader, sample, [f"({text})", *held], most=_ROWS)
        rows = [row for row in rows if row[0] is not None]
        fields = [dict(_fields(_parsed(row[0]), ())) for row in rows]
        for n, column in enumerate(targets, 1):
            by_way_of = document.hop.starts if document.hop else (document.column,)
            if column not in by_way_of:
                found += _matching(sample, column, document, _column(rows, n), fields)
    return found


def _documents(subject: Subject) -> Iterator[_Document]:
    start = subject.sample
    yield from (_Document(start, column, None) for column in _holding_json(start))
    links = subject.links
    named = [link for link in links.up[start] if link.named]
    # A side table's document is as good as that of the row which it is beside.
    keys = [(link.columns, link.parent, link.referenced) for link in named if not link.tag]
    keys += [(link.referenced, start, link.referenced) for link in links.down[start]]
    for ours, parent, key in dict.fromkeys(keys):
        beside = (k for k in links.down[parent] if k.referenced == key and k.child is not start)
        named += [
            Link(start, ours, k.child, k.columns, False)
            for k in beside
            if k.one_to_one and k.named and not k.tag
        ]
    for link in dict.fromkeys(named):
        alias = link.parent.table.alias
        hop = Hop(link, False, "parent" if alias == start.table.alias else alias)
        yield from (_Document(link.parent, column, hop) for column in _holding_json(link.parent))


def _holding_json(sample: Sample) -> Iterator[Column]:
    for column in sample.table.columns.values():
        texts = [value for value in sample.counts.get(column, ()) if isinstance(value, str)]
        if column.type in ("json", "jsonb") or (texts and all(t.startswith('{"') for t in texts)):
            yield column


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _fields(value: object, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict):
        for name, item in value.items() if len(place) < _DEEPEST else ():
            yield from _fields(item, (*place, name))
    elif place and not isinstance(value, list):
        yield place, value[:_LONGEST_TEXT] if isinstance(value, str) else value


def _column(rows: Sequence[Record], n: int) -> list[Any]:
    return [row[n] for row in rows]


def _matching(
    sample: Sample,
    column: Column,
    document: _Document,
    held: Sequence[Any],
    fields: Sequence[dict[Place, Any]],
) -> list[Found]:
    types = _KINDS[str(kind_of(column))]
    hits = Counter(
        place
        for value, its in zip(held, fields, strict=True)
        for place, given in its.items()
        if type(given) in types and given == value
    )
    for place, _ in hits.most_common(1):
        given = [its.get(place) for its in fields]
        fit = Fit(column, held, [value if type(value) in types else None for value in given])
        if fit.convincing:
            value = f"{{}}::json #>> array[{', '.join(map(literal, place))}]"
            value = value if types == (str,) else f"({value})::{column.type}"
            where = document.reading(sample, "{}") if document.hop else None
            return [
                Found(
                    sample,
                    column,
                    document.reading(sample, value),
                    fit.agreed,
                    len(fit.wrong),
                    len(held),
                    fit.drifted,
                    frozenset({(document.sample, document.column)}),
                    doubts=[_DOUBT],
                    where=where and f"exists ({where})",
                )
            ]
    return []
