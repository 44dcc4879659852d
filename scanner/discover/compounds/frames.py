"""Some sampled rows, or the rows that a path leads to from them, read into memory as terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scanner.discover.compounds import documents
from scanner.discover.compounds.conditions import Condition
from scanner.discover.compounds.terms import (
    LONGEST_TEXT,
    Mask,
    Term,
    Values,
    as_values,
    combined,
    fetching,
    spread,
    term_kind,
)
from scanner.discover.links import Links
from scanner.discover.names import is_a_log, words
from scanner.discover.passwords import holds_secrets
from scanner.discover.paths import Hop, Path
from scanner.discover.reading import Reader
from scanner.discover.sample import SQL, Row, Sample, is_whole
from scanner.discover.walk import Walk, for_rows
from scanner.plan.tables import Column

_LONGEST_DOCUMENT, _OF_A_CHILDS_DOCUMENT, _OF_A_CHILDS_TEXT = 20_000, 4000, 300
_MOST_COLUMNS = 120  # of one table
_VERSIONS = {"revision", "version", "snapshot"}
_SIZES = {
    "length({})": "len length size char character depth level",
    "octet_length({})": "len length size byte",
    "(select count(*) from regexp_matches({}, '\\S+', 'g'))": "word reading",
    "(select count(*) from regexp_matches(regexp_replace({}, '<[^>]*>', ' ', 'g'), '\\S+', 'g'))": (
        "word reading"
    ),
    "length(regexp_replace({}, '<[^>]*>|\\s', '', 'g'))": "char character letter",
    "cardinality(regexp_split_to_array({}, '[./:,]'))": "depth level",
}


@dataclass(frozen=True, eq=False)
class Frame:
    """The rows at the end of a path, in the order of the rows that they belong to."""

    path: Path
    fields: list[Term]
    owners: Values  # for each row: the place of its owner
    size: int  # the number of owners

    @cached_property
    def _bounds(self) -> Values:
        return np.searchsorted(self.owners, np.arange(self.size + 1))

    @cached_property
    def sizes(self) -> Values:
        """How many rows each owner has."""
        return np.diff(self._bounds)

    @cached_property
    def fertile(self) -> Values:
        return self.sizes > 0

    @cached_property
    def _starts(self) -> Values:
        return np.asarray(self._bounds[:-1][self.fertile])

    @cached_property
    def single(self) -> bool:
        """Whether no owner has more than one."""
        return bool(self.fertile.sum() == len(self.owners))

    def passing(self, conditions: Sequence[Condition]) -> Mask:
        passing = np.ones(len(self.owners), bool)
        for each in conditions:
            passing &= each.passes
        return passing

    def medians(self, field: Term) -> Values:
        """For each owner, without NULLs. Those are sorted last."""
        ordered = field.values[np.lexsort([field.values, self.owners])]
        known, starts = self.sums(~field.nulls).astype(int), self._bounds[:-1]
        low, high = (np.where(known, starts + n // 2, -1) for n in (known - 1, known))
        return np.asarray((spread(ordered, low) + spread(ordered, high)) / 2)

    def reduce(self, how: np.ufunc, values: Values, empty: float) -> Values:
        """One value for each owner, along the last axis."""
        if len(self._starts) == self.size:
            return np.asarray(how.reduceat(values, self._starts, -1, values.dtype))
        result = np.full((*values.shape[:-1], self.size), empty, values.dtype)
        if len(self.owners):
            result[..., self.fertile] = how.reduceat(values, self._starts, -1, values.dtype)
        return result

    def sums(self, values: Values) -> Values:
        numbers = values.astype(np.int16) if values.dtype == bool else values
        return self.reduce(np.add, numbers, 0) * 1.0

    def rows(self, conditions: Sequence[Term] = ()) -> str:
        """What follows the select list."""
        where = " and ".join([self.path.joined, *(each.sql for each in conditions)])
        return f"from {self.path.tables} where {where}"

    def summary(
        self,
        aggregate: str,
        kind: str,
        values: Values,
        parts: Sequence[Term] = (),
        conditions: Sequence[Term] = (),
        names: Sequence[str] = (),
        ending: str = "",
    ) -> Term:
        """A term of the owners. `parts` are what the aggregate reads."""
        sql = f"(select {aggregate} {self.rows(conditions)}{ending})"
        term = combined(sql, kind, values, [self._way, *parts, *conditions], 0, names, loose=False)
        return replace(term, aggregate=None if conditions or ending else aggregate)

    def exists(self, conditions: Sequence[Condition] = ()) -> Term:
        tests, some = [each.term for each in conditions], self.sums(self.passing(conditions)) > 0
        term = self.summary("", "boolean", some * 1.0, (), tests, ("has", "any"))
        return replace(term, sql=f"exists (select {self.rows(tests)})", aggregate=None)

    def lifted(self, field: Term, places: Values, **how: Any) -> Term:
        """A field of one row for each owner, as a term of the owners."""
        term = self.summary(field.sql, field.kind, spread(field.values, places), [field], **how)
        return term.holding(field)

    @cached_property
    def _way(self) -> Term:
        path = self.path
        names = path.described.union(*(words(c.name) for h in path.hops for c in h.link.columns))
        cost = 2.5 * (len(path.hops) + (path.sideways and not path.hops[0].link.one_to_one))
        return Term("", "", self.owners, path.reads, frozenset(names), cost, frozenset({path}))


class Frames:
    def __init__(self, reader: Reader, sample: Sample, links: Links, sought: Sequence[Column]):
        self._reader, self._sample, self._links = reader, sample, links
        self._said = {word for column in sought for word in words(column.name)}
        said = {word for column in sought if is_whole(column) for word in words(column.name)}
        self._sizes = {sql: names for sql, names in _SIZES.items() if said & {*names.split()}}

    async def own(self, rows: Sequence[Row]) -> tuple[list[Row], list[Term]]:
        """The rows that are still there, and their fields."""
        sample = self._sample
        wanted = list(self._wanted(sample, sample.table.alias, few=True))
        statement = SQL["of_each_row"].format(values="".join(f", {sql}" for sql, _, _ in wanted))
        found = await for_rows(self._reader, sample, statement, rows, lambda _: 3)
        return list(found), _filled(wanted, [records[0] for records in found.values()])

    async def along(self, walk: Walk, rows: Sequence[Row]) -> Frame:
        path = walk.path
        wanted = [
            each
            for hop in (path.hops[-1:] if path.single else reversed(path.hops))
            for each in self._wanted(hop.sample, hop.alias, path.single, _left_out(hop))
        ]
        statement = SQL["frame"].format(values="".join(f", {sql}" for sql, _, _ in wanted))
        found = await walk.fetch(statement, rows, lambda row: 3 * (1 + walk.children[row]))
        sizes = [len(found.get(row, ())) for row in rows]
        records = [record for records in found.values() for record in records]
        owners = np.repeat(np.arange(len(rows)), sizes)
        return Frame(path, _filled(wanted, records), owners, len(rows))

    def _wanted(
        self, sample: Sample, alias: str, few: bool, left_out: Sequence[Column] = ()
    ) -> Iterator[tuple[str, Term, bool]]:
        """What to fetch, the term that it is to fill, and whether it holds documents.

        Less is read of long values unless the rows are `few`.
        """
        for column in list(sample.table.columns.values())[:_MOST_COLUMNS]:
            kind, name = term_kind(column), f"{alias}.{column.quoted}"
            if column in left_out or (kind in ("text", "json") and holds_secrets(sample, column)):
                continue
            means = self._links.meant_by(sample, column)
            term = Term(
                name,
                kind or "number",
                np.empty(0),
                frozenset({(sample, column)}),
                frozenset(words(column.name)),
                3,
                is_id=bool(means) or self._links.identifies(sample, column),
                means=means,
                column=column,
            )
            is_document = documents.holds_documents(sample, column)
            if kind:
                text = LONGEST_TEXT if few or term.words & self._said else _OF_A_CHILDS_TEXT
                document = _LONGEST_DOCUMENT if few else _OF_A_CHILDS_DOCUMENT
                most = document if is_document or kind == "array" else text
                yield fetching(name, kind, most), term, is_document
            if not column.is_array and not term.is_id:
                yield from _sizes(term, column, self._sizes)


def _left_out(hop: Hop) -> list[Column]:
    """A log's documents say what was written to a row, and the row does not follow from them.

    So do those of its versions, also of the one that it points at.
    """
    sample = hop.sample
    logged = _VERSIONS.intersection(words(sample.bare)[-1:]) or (hop.down and is_a_log(sample))
    every = sample.table.columns.values() if logged else ()
    return [*hop.columns, *(each for each in every if documents.holds_documents(sample, each))]


def _sizes(term: Term, column: Column, ways: Mapping[str, str]) -> Iterator[tuple[str, Term, bool]]:
    for template, names in ways.items():
        if column.category == "S" or (column.type == "bytea" and "byte" in names):
            sql, more = template.format(term.sql), term.words.union(names.split())
            size = replace(term, sql=sql, kind="number", words=more, cost=5, column=None)
            yield f"{sql}::float8", size, False


def _filled(wanted: Sequence[tuple[str, Term, bool]], records: Sequence[Any]) -> list[Term]:
    terms: list[Term] = []
    _, *columns = zip(*records, strict=True) if records else [()] * (1 + len(wanted))
    for (_, term, is_document), held in zip(wanted, columns, strict=True):
        if term.kind == "array":
            held = tuple(documents.canonical(documents.parsed(text)) for text in held)
        if not is_document:
            filled = replace(term, values=as_values(held, term.kind))
            if term.column or _is_a_new_size(filled, terms):
                terms.append(filled)
            continue
        parsed = {text: documents.parsed(text) for text in held}
        values = held
        if term.kind == "json":
            written = {text: documents.canonical(value) for text, value in parsed.items()}
            values = tuple(map(written.get, held))
        terms.append(replace(term, values=as_values(values, term.kind)))
        terms += documents.fields_of(terms[-1], list(parsed.values()), _places(held, parsed))
    return [term for term in terms if not term.nulls.all()]


def _is_a_new_size(size: Term, terms: Sequence[Term]) -> bool:
    """Its name puts it ahead of other terms, of which only so many are tried.

    A label is always one word, and a text with no tags has as many words without them.
    """
    alike = (term for term in terms if (term.reads, term.words) == (size.reads, size.words))
    same = (np.array_equal(term.values, size.values, equal_nan=True) for term in alike)
    return size.varies and not any(same)


def _places(held: Sequence[object], distinct: Iterable[object]) -> Values:
    place = {value: n for n, value in enumerate(distinct)}
    return np.array([place[value] for value in held], int)
