"""How much the names and the samples promise of a path, where there are too many to follow."""

from collections.abc import Sequence
from functools import lru_cache

from scanner.discover.compounds.conditions import MARKS
from scanner.discover.compounds.documents import holds_documents
from scanner.discover.compounds.target import SIBLINGS
from scanner.discover.compounds.terms import term_kind
from scanner.discover.names import (
    are_archive_and_source,
    is_reference,
    looks_derived,
    own_words,
    says_a_count,
    words,
)
from scanner.discover.paths import Path
from scanner.discover.ranking import guessable
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.discover.stems import stems, words_in_common
from scanner.plan.tables import Column

_COMMON = stems(
    (
        *("name", "title", "label", "description", "note", "type", "kind", "status", "state"),
        *("active", "enabled", "visible", "public", "archived", "position", "order"),
        *("amount", "quantity", "price", "cent", "weight", "rating", "star"),
    )
)
_NEIGHBOURS = {"previous", "prev", "running", "cumulative"}  # which can mean little else
_GENERAL = {"created", "updated", "modified", "deleted", "time", "date", "uuid"}


def promise(path: Path, sought: Sequence[Column]) -> float:
    """Above 0 if names or values give a reason to look. A longer way needs a better one."""
    start = path.start
    columns = [column for column in sought if (start, column) not in path.reads]
    signs = sorted((_sign(start, c, path.last.sample, path.single) for c in columns), reverse=True)
    described = frozenset(path.described)
    named = 1.5 * any(words_in_common(_words(start, column), described) for column in columns)
    if path.hops[1:] and all(hop.down for hop in path.hops) and not path.sideways:
        named += any(_counts_its_rows(start, column, path.last.sample) for column in columns)
    if path.sideways and path.last.sample is start:
        said = {word for column in columns for word in words(column.name)}
        signs = [3.5 if said & _NEIGHBOURS else float(bool(said & SIBLINGS))]
    elif path.sideways and any(MARKS & {*words(column.name)} for column in start.values):
        named += any(
            looks_derived(column.name) or "unread" in words(column.name) for column in columns
        )
    aside = path.sideways and not path.hops[0].link.one_to_one
    if aside and _meets_both_parents(path):
        aside, named = False, max(named, any(looks_derived(column.name) for column in columns))
    steps = len(path.hops) + aside
    best = max([named, *signs]) + min(named, *signs[:1], 0.5) if signs else 0
    margin = best - (0.7 if path.single else 0.9) * (steps - 1)
    return margin + sum(signs[1:4]) / 10 + 2 * (steps == 1) if margin > 0 else margin


def _counts_its_rows(start: Sample, column: Column, far: Sample) -> bool:
    its_name = frozenset(words(far.bare)[-1:])
    return says_a_count(column.name) and words_in_common(its_name, _words(start, column)) > 0


def _meets_both_parents(path: Path) -> bool:
    """A row for a pupil and a course has for its children that pupil's marks in that course."""
    start, theirs = path.start, [words(name) for name in path.last.sample.table.columns]
    others = (c for c in start.values if is_reference(c.name) and c not in start.own_ids)
    return path.last.sample is not start and any(
        _is_a_pair(start, (*path.columns, column))
        for column in others
        if column not in path.columns
        and any(name[-len(ours := words(column.name)) :] == ours for name in theirs)
    )


@lru_cache(maxsize=4096)
def _is_a_pair(sample: Sample, columns: tuple[Column, ...]) -> bool:
    """Whether the sampled rows differ in these columns together, and in none of them alone."""
    values = [sample.values.get(column, []) for column in columns]
    repeat = all(0 < len({*each}) < 0.9 * len(each) for each in values)
    return repeat and len({*zip(*values, strict=True)}) == len(sample.rows)


@lru_cache(maxsize=4096)
def _sign(start: Sample, column: Column, far: Sample, single: bool) -> float:
    """How much speaks for the column's following from that table, up to about 3."""
    ours, sign = _stems(start, column), 0.1
    if are_archive_and_source(start, far):
        return sign
    # The tables around a parent all have its id, and that says nothing.
    an_id = is_reference(column.name) and not looks_derived(column.name)
    for other in far.table.columns.values():
        theirs = _stems(far, other)
        namesake = len(ours & theirs) / len(ours | theirs) if ours & theirs else 0
        if holds_documents(far, other) or (single and _holds_long_texts(far, other)):
            sign = max(sign, 2 if single else 1)
        if term_kind(other) == term_kind(column) and (single or not an_id):
            shares = _shares_values(start, column, far, other)
            added = not single and kind_of(column) == "number" and not is_reference(column.name)
            # Many tables have a `name` or a `status`, and so there it takes the values to tell.
            common = ours <= _COMMON
            telling = (shares and not (common and added)) or (
                not common and (shares is None or added)
            )
            by_values = bool(shares) and (
                kind_of(column) != "number" or (namesake > 0 and not common)
            )
            sign = max(sign, namesake * (2 if telling else 0.5) + by_values)
    return sign + 0.75 * (looks_derived(column.name) and not single)


@lru_cache(maxsize=4096)
def _holds_long_texts(sample: Sample, column: Column) -> bool:
    texts = [value for value in sample.counts.get(column, ()) if isinstance(value, str)]
    return 2 * sum(len(text) > 80 for text in texts) > len(texts)


def _shares_values(start: Sample, column: Column, far: Sample, other: Column) -> bool | None:
    """None if the samples cannot say. Flags, states and small numbers are shared by chance."""
    if column not in start.counts or other not in far.counts or far is start:
        return None
    ours = _rare_values(start, column)
    shared = len(ours & _rare_values(far, other))
    state = len(ours) < 8 and _stems(start, column) <= _COMMON
    if shared > 1 and not state and shared >= 0.5 * len(ours) * len(far.rows) / far.size:
        return True
    return False if far.whole and len(ours) > 1 and not state else None


@lru_cache(maxsize=4096)
def _rare_values(sample: Sample, column: Column) -> set[object]:
    ids = is_reference(column.name) and is_whole(column)
    values = () if ids else sample.counts[column]
    return {value for value in values if value and guessable(value) <= 0.02}


@lru_cache(maxsize=4096)
def _words(sample: Sample, column: Column) -> frozenset[str]:
    return frozenset(own_words(sample, column) - _GENERAL)


@lru_cache(maxsize=4096)
def _stems(sample: Sample, column: Column) -> set[str]:
    return stems(_words(sample, column))
