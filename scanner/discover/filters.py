"""The conditions under which children may be counted: a flag, a NULL test, one value of a few."""

from collections.abc import Iterator
from itertools import islice

from scanner.db.sql import literal
from scanner.discover.formulas import Filter
from scanner.discover.names import is_a_grade, is_a_measure, is_reference, words
from scanner.discover.passwords import holds_secrets
from scanner.discover.paths import Hop, Path
from scanner.discover.periods import TIMES
from scanner.discover.sample import is_whole, kind_of
from scanner.plan.tables import Column

_MOST_VALUES = 12  # in a small set
_LONGEST_VALUE = 64
_MOST_FILTERS = 120


def filters(path: Path) -> list[Filter]:
    """The simplest come first."""
    found = [
        each
        for hop in reversed(path.hops)
        for column in hop.sample.values
        if column not in hop.columns + (hop.link.tag or ())[:1]
        for each in _on(hop, column)
    ]
    return sorted(found, key=lambda each: each.cost)[:_MOST_FILTERS]


def _on(hop: Hop, column: Column) -> Iterator[Filter]:
    """One that every sampled row passes is kept if it is usual, as it may still be the true one."""

    def where(sql: str, cost: float, *names: str, sort: bool = False) -> Filter:
        return Filter(sql, (hop.sample, column), names, cost, sort)

    counts, name, own = hop.sample.counts[column], hop.of(column), words(column.name)
    values = [value for value in islice(counts, _MOST_VALUES + 2) if value is not None]
    nulls = None in counts
    if kind_of(column) == "boolean":
        negated = ("not", "non", *(f"un{word}" for word in own))
        if True in counts or not hop.sample.whole:
            yield where(name, 1, *own, sort=True)
        yield where(
            f"not {name}" if column.not_null else f"{name} is not true", 1, *negated, sort=True
        )
        if nulls and values:
            yield where(f"{name} is not false", 1.5)
            yield where(f"{name} is false", 1.5, *negated)
        return
    # An amount may be empty because of a state, which is then the better test.
    cost = 1.05 if kind_of(column) == "number" and not is_reference(column.name) else 1
    if nulls and (values or column.type in TIMES):
        yield where(f"{name} is null", cost, *(f"un{word}" for word in own))
    if nulls and (values or not hop.sample.whole):
        yield where(f"{name} is not null", cost, *own)
    labels = column.category in "SE" or is_whole(column)
    amount = is_whole(column) and is_a_measure(own) and not is_reference(column.name)
    if amount or not labels or holds_secrets(hop.sample, column):
        return
    moments = column in hop.sample.epochs
    if moments or not 1 < len(values) <= min(_MOST_VALUES, counts.total() / 2):
        # A schema with no NULLs has 0 or '' for a parent, a time or a text that is not there.
        none = 0 if is_whole(column) else ""
        if counts[none] and values[1:] and (moments or none == "" or is_reference(column.name)):
            written = str(none) or "''"
            yield where(f"{name} = {written}", 1.1, *(f"un{word}" for word in own))
            yield where(f"{name} <> {written}", 1.1, *own)
        return
    cost = 1 + is_whole(column) / 4 + is_reference(column.name) / 4
    for value in sorted(values, key=str):
        if len(text := str(value)) <= _LONGEST_VALUE:
            constant = text if is_whole(column) else literal(text)
            yield where(f"{name} = {constant}", cost, *words(text), sort=True)
            few = len(values) <= _MOST_VALUES / 2 and not is_a_grade(own)
            if few and (len(values) > 2 or nulls):
                unequal = "<>" if column.not_null else "is distinct from"
                yield where(f"{name} {unequal} {constant}", cost + 0.3)
