"""The fields of JSON documents, as terms."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, permutations
from typing import Any

from scanner.db.sql import literal
from scanner.discover.compounds.terms import LONGEST_TEXT, TIMES, Term, Values, as_values
from scanner.discover.names import is_quantity_and_price, is_reference, words
from scanner.discover.passwords import is_secret
from scanner.discover.sample import Sample
from scanner.plan.tables import Column

_DEEPEST, _MOST_FIELDS, _MOST_OF_AN_ITEM = 6, 80, 6
_OPENINGS = ('{"', '{ "', "{}", "[]", '["', "[{", "[[", *(f"[{digit}" for digit in range(10)))
_NUMBER = re.compile(r"-?[0-9]+([.][0-9]+)?")
_MOMENT = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d")
Place = tuple[str, ...]
Reading = tuple[str, str, dict[int, Any], tuple[str, ...]]  # SQL, kind, values, and more words


@lru_cache(maxsize=4096)
def holds_documents(sample: Sample, column: Column) -> bool:
    texts = [value for value in sample.counts.get(column, ()) if isinstance(value, str) and value]
    written = bool(texts) and all(text.startswith(_OPENINGS) for text in texts)
    return column.type in ("json", "jsonb") or written


def are_moments(term: Term) -> bool:
    """Whether it is a text that holds times, in a format that sorts as they do."""
    first = term.values[~term.nulls][:5] if term.kind == "text" else ()
    return len(first) > 0 and all(map(_MOMENT.match, first))


def parsed(text: str | None) -> Any:
    """None for one that is not JSON, or that was too long to be read whole."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text else None
    return None


def canonical(value: object) -> str | None:
    return None if value is None else json.dumps(value, sort_keys=True)


def fields_of(holder: Term, documents: list[Any], rows: Values) -> Iterator[Term]:
    """The commonest. Of a list: its length, sums and first item. `rows` point into `documents`."""
    found: dict[Place, dict[int, Any]] = defaultdict(dict)
    for n, document in enumerate(documents):
        for place, value in _parts(document, ()):
            found[place][n] = value
    assert holder.column is not None
    source = holder.sql
    if holder.kind != "json":
        source = f"nullif({source}, '')" if "" in holder.counts else source
    source += "" if holder.column.type == "jsonb" else "::jsonb"
    for place in sorted(found, key=lambda place: (-len(found[place]), place))[:_MOST_FIELDS]:
        held = found[place]
        steps = f"array[{', '.join(map(literal, place))}]" if place else "'{}'"
        inner, text = (f"{source} {arrow} {steps}" for arrow in ("#>", "#>>"))
        for sql, kind, values, more in _readings(inner if place else source, text, held):
            if place or kind != "json":
                yield replace(
                    holder,
                    sql=sql,
                    kind=kind,
                    values=as_values(map(values.get, range(len(documents))), kind)[rows],
                    words=holder.words.union(more, *map(words, place)),
                    cost=holder.cost + 3 + ("0" in place) / 2,
                    loose=sql in (inner, text),
                    is_id=bool(place) and is_reference(place[-1]),
                    column=None,
                    in_document=True,
                )


def _parts(value: object, place: Place) -> Iterator[tuple[Place, Any]]:
    if value is not None:
        yield place, value
    if isinstance(value, dict | list) and len(place) < _DEEPEST:
        items = value.items() if isinstance(value, dict) else zip("0", value, strict=False)
        for name, item in items:
            if _is_printed(name):
                yield from _parts(item, (*place, name))


def _readings(inner: str, text: str, held: dict[int, Any]) -> Iterator[Reading]:
    """Each way to read one field."""
    types = {type(value) for value in held.values()}
    if types <= {dict, list}:
        yield inner, "json", {n: canonical(value) for n, value in held.items()}, ()
    if types == {list}:
        sizes = {n: len(value) for n, value in held.items()}
        yield f"jsonb_array_length({inner})", "number", sizes, ("count", "num", "length", "size")
        yield from _over_items(inner, held)
    elif types == {bool}:
        yield f"({text})::boolean", "boolean", held, ()
    elif types <= {int, float}:
        yield f"({text})::numeric", "number", {n: _float(v) for n, v in held.items()}, ()
    elif types <= {str, int}:
        yield text, "text", {n: str(value)[:LONGEST_TEXT] for n, value in held.items()}, ()
        if all(_NUMBER.fullmatch(str(value)) for value in held.values()):
            yield f"({text})::numeric", "number", {n: _float(v) for n, v in held.items()}, ()
        with suppress(ValueError, OverflowError):
            moments = {n: seconds(str(value)) for n, value in held.items()}
            yield f"({text})::timestamptz", TIMES[0], moments, ()


def _over_items(inner: str, lists: dict[int, list[Any]]) -> Iterator[Reading]:
    """Of a list of objects: whether any has a flag, and sums of a number or of two multiplied."""
    items = [item for each in lists.values() for item in each]
    if not all(isinstance(item, dict) for item in items):
        return
    held: dict[str, list[object]] = defaultdict(list)
    for name, value in (pair for item in items for pair in item.items()):
        if value is not None:
            held[name].append(value)
    names = [n for n in sorted(held) if _is_printed(n) and not is_reference(n) and any(held[n])]
    types = {name: {*map(type, held[name])} for name in names}
    rows = f"from jsonb_array_elements({inner}) item"
    for flag in [name for name in names if types[name] == {bool}][:_MOST_OF_AN_ITEM]:
        sql = f"exists (select {rows} where (item ->> {literal(flag)})::boolean)"
        found = {n: any(item.get(flag) for item in its) for n, its in lists.items()}
        yield sql, "boolean", found, ("has", "any", *words(flag))
    numbers = [name for name in names if types[name] <= {int, float}][:_MOST_OF_AN_ITEM]
    pairs = [pair for pair in permutations(numbers, 2) if is_quantity_and_price(*map(words, pair))]
    for factors in (*zip(numbers), *pairs):
        each = " * ".join(f"(item ->> {literal(name)})::numeric" for name in factors)
        totals = {n: _total(its, factors) for n, its in lists.items()}
        said = ("sum", "total", *chain(*map(words, factors)))
        yield f"(select sum({each}) {rows})", "number", totals, said


def _total(items: list[dict[str, Any]], factors: Sequence[str]) -> float | None:
    numbers = ([item.get(name) for name in factors] for item in items)
    products = [math.prod(map(_float, each)) for each in numbers if None not in each]
    return sum(products) if products else None


def _is_printed(name: str) -> bool:
    return name.isprintable() and not is_secret(name)


def _float(number: object) -> float:
    return float(str(number))  # so that one with hundreds of digits is infinite, and no error


def seconds(text: str) -> float:
    """Raises ValueError unless it is a time in ISO's format."""
    if not _MOMENT.match(text):
        raise ValueError(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
