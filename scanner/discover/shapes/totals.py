"""Totals of whole tables, kept as name and value rows or as the columns of a table with one row.

One number proves little, so here the name proposes the formula, and no claim is sure.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from scanner.db.sql import literal
from scanner.discover.filters import filters
from scanner.discover.formulas import Filter, Read
from scanner.discover.found import Found
from scanner.discover.links import SPELLINGS, Link
from scanner.discover.names import says_a_count, words
from scanner.discover.paths import Hop, Path
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Sample, kind_of
from scanner.discover.shapes.fit import sameness
from scanner.discover.shapes.subject import SQL, Subject
from scanner.plan.tables import Column

_COUNTING = {"count", "counter", "cnt", "num", "number", "total", "sum", "of", "all", "tally"}
_STATISTICS = {"stat", "statistic", "total", "count", "counter", "tally", "metric"}
_LIVE = {"approved", "visible", "published", "active", "activated", "deleted", "hidden", "status"}
_MOST_NAMES, _MOST_COUNTED, _MOST_FORMULAS = 100, 200_000, 12


@dataclass(frozen=True)
class _Total:
    column: Column
    name: str
    where: str | None = None


@dataclass(frozen=True)
class _Formula:
    sql: str
    source: Sample
    reads: tuple[Read, ...] = ()


async def totals(subject: Subject) -> list[Found]:
    sample, found = subject.sample, []
    for total in _totals(subject):
        formulas = list(_formulas(subject, {*words(total.name)}))[:_MOST_FORMULAS]
        try:
            found += [await _test(subject, total, formulas)] if formulas else []
        except Unreadable as error:
            subject.skip(f"totals of {formulas[0].source.table.name}", error)
    # A number that does not agree may be a limit or a setting, unless its company says otherwise.
    if _STATISTICS.intersection(words(sample.bare)) or sum(f.agreed for f in found) > 1:
        return found
    return [each for each in found if each.agreed]


def _totals(subject: Subject) -> Iterator[_Total]:
    sample = subject.sample
    if not sample.whole:
        return
    plain = (c for c in sample.values if not (c.generated or subject.links.identifies(sample, c)))
    values = [c for c in plain if kind_of(c) in ("number", "text") and not sample.is_unique((c,))]
    numbers = [column for column in values if kind_of(column) == "number"]
    if len(sample.rows) == 1:
        yield from (_Total(column, column.name) for column in numbers)
    names = [c for c in sample.values if c.category in "SE" and sample.is_unique((c,))]
    values = [column for column in values if "value" in words(column.name)] or numbers
    if sample.key and names and len(values) == 1:
        rows = zip(sample.values[names[0]], sample.values[values[0]], strict=True)
        totals = sorted(str(name) for name, value in rows if _may_be_a_total(name, value))
        for name in totals if len(totals) <= _MOST_NAMES else ():
            yield _Total(values[0], name, f"{names[0].quoted} = {literal(name)}")


def _may_be_a_total(name: object, value: object) -> bool:
    """A table of settings keeps any value as a text, and few of those are totals."""
    if isinstance(value, str):
        return bool(re.fullmatch(SPELLINGS["number"], value)) and says_a_count(str(name))
    return name is not None


def _formulas(subject: Subject, name: set[str]) -> Iterator[_Formula]:
    """Those that account for every word of the name, as for `total_paid_orders`."""
    schema = subject.sample.table.name.removesuffix(subject.sample.table.alias)
    for source in subject.samples.values():
        table, own = source.table, words(source.bare)
        if source is subject.sample or not own or own[-1] not in name:
            continue
        if table.name != schema + table.alias:
            continue
        if not (rest := name - {*own} - _COUNTING):
            yield _Formula(f"select count(*) from {table.name}", source)
        hop = Hop(Link(source, (), subject.sample, ()), True, table.alias)
        for each in filters(Path(subject.sample, (), (hop,))) if source.rows else ():
            said = {*each.words, *words(each.reads[1].name)} if each.words else set()
            sql = f"select count(*) from {table.name} where {each.sql}"
            if (rest <= said and rest & {*each.words}) or (not rest and _goes_unsaid(each)):
                yield _Formula(sql, source, (each.reads,))
        for column in source.values:
            if rest and rest <= {*words(column.name)} and kind_of(column) == "number":
                sql = f"select coalesce(sum({column.quoted}), 0) from {table.name}"
                yield _Formula(sql, source, ((source, column),))


def _goes_unsaid(condition: Filter) -> bool:
    """A total of posts is often one of those that are approved, or not deleted."""
    return condition.sql.endswith(" is null") or not _LIVE.isdisjoint(
        words(condition.reads[1].name)
    )


async def _test(subject: Subject, total: _Total, formulas: list[_Formula]) -> Found:
    sample = subject.sample
    for formula in formulas:
        if formula.source.size > _MOST_COUNTED:
            raise Unreadable(f"{formula.source.table.name} is too large to count")
    held = f"select {total.column.quoted} from {sample.table.name}"
    statement = SQL["total"].format(
        stored=f"{held} where {total.where}" if total.where else f"{held} limit 1",
        computed=", ".join(f"({formula.sql})::float8" for formula in formulas),
    )
    stored, *given = await subject.reader.once(lambda tx: tx.row(statement))
    same = sameness(total.column)
    fitting = [f for f, value in zip(formulas, given, strict=True) if same(stored, value)]
    best = (fitting or formulas)[0]
    doubt = "one number may agree by chance" if fitting else "only its name says so, and it differs"
    written = "({})::text" if kind_of(total.column) == "text" else "{}"
    return Found(
        sample,
        total.column,
        written.format(best.sql),
        int(bool(fitting and stored)),  # 0 agrees with any empty table
        int(not fitting),
        1,
        float(not fitting),
        frozenset(best.reads),
        [written.format(formula.sql) for formula in fitting[1:4]],
        [doubt],
        total.where,
        counter=total.where,
    )
