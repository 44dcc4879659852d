"""Vectors for full-text search, made from texts of their own row."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from asyncpg import Record

from scanner.db.sql import literal
from scanner.discover.found import Found
from scanner.discover.shapes.fit import FEWEST_TELLING
from scanner.discover.shapes.subject import SQL, Subject, computed
from scanner.plan.tables import Column

_PROBES, _ROWS, _MOST_TEXTS, _MOST_PARTS, _LONGEST = 12, 200, 12, 4, 20_000
_LEAST_SHARE = 0.6
_DOUBT = "its words fit, but the application may clean a text up before it splits it"


async def search_vectors(subject: Subject) -> list[Found]:
    sample = subject.sample
    columns = sample.table.columns.values()
    vectors = [c for c in columns if c.type == "tsvector" and not (c.generated or c.is_array)]
    texts = [c for c in subject.varied if c.category == "S"][:_MOST_TEXTS]
    if not (vectors and texts):
        return []
    languages = await subject.reader.once(lambda tx: tx.value(SQL["languages"]))
    found = [await _explained(subject, vector, texts, languages) for vector in vectors]
    return [each for each in found if each]


async def _explained(
    subject: Subject, vector: Column, texts: Sequence[Column], languages: Sequence[str]
) -> Found | None:
    """First the texts whose words are all in it, and then their order and their weights."""
    pairs = [(language, text) for language in languages for text in texts]
    tests = [
        str(SQL["weight_of_words"].format(vector=vector.quoted, part=_vector(language, [text])))
        for language, text in pairs
    ]
    rows = await _short_rows(subject, vector, tests, _PROBES)
    weights: dict[str, dict[Column, str]] = {language: {} for language in languages}
    for n, (language, text) in enumerate(pairs):
        seen = [row[n] for row in rows if row[n] is not None]
        weight = max(sorted({*seen}), key=seen.count, default="")
        if weight and seen.count(weight) >= _LEAST_SHARE * len(seen):
            weights[language][text] = weight
    ways = [way for language, its in weights.items() for way in _formulas(language, its)]
    tests = [f"({formula}) is not distinct from {vector.quoted}" for formula, _ in ways]
    if not (ways and (rows := await _short_rows(subject, vector, tests, _ROWS))):
        return None
    agreeing = [sum(column) for column in zip(*rows, strict=True)]
    agreed, sampled = max(agreeing), len(rows)
    if agreed < max(FEWEST_TELLING, _LEAST_SHARE * sampled):
        return None
    formula, reads = ways[agreeing.index(agreed)]
    counts = agreed, sampled - agreed, sampled, 1 - agreed / sampled
    read = frozenset((subject.sample, text) for text in reads)
    return Found(subject.sample, vector, formula, *counts, read, doubts=[_DOUBT])


async def _short_rows(
    subject: Subject, vector: Column, values: Sequence[str], most: int
) -> list[Record]:
    """Splitting a long text into words takes time."""
    short = f"where coalesce(pg_column_size({vector.quoted}), 0) <= {_LONGEST}"
    return await computed(subject.reader, subject.sample, values, short, most)


def _formulas(language: str, weights: dict[Column, str]) -> Iterator[tuple[str, Sequence[Column]]]:
    texts = list(weights)[:_MOST_PARTS]
    for size in range(1, len(texts) + 1):
        for order in permutations(texts, size):
            if not any(weights[text] != "D" for text in order):
                yield _vector(language, order), order
            if size > 1 or weights[order[0]] != "D":
                parts = (f"setweight({_vector(language, [t])}, '{weights[t]}')" for t in order)
                yield " || ".join(parts), order


def _vector(language: str, texts: Sequence[Column]) -> str:
    parts = (text.quoted if text.not_null else f"coalesce({text.quoted}, '')" for text in texts)
    return f"to_tsvector({literal(language)}, " + " || ' ' || ".join(parts) + ")"
