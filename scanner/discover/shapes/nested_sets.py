"""A tree whose rows are numbered on the way down and on the way up, as `lft` and `rgt` are.

Each number follows from a neighbour's. One row cannot be mended without all that come after it, so
these are printed as rules.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

from scanner.discover.found import Found
from scanner.discover.links import Link
from scanner.discover.sample import Sample, is_whole, stored
from scanner.discover.shapes.fit import Fit
from scanner.discover.shapes.lists import sibling_alias
from scanner.discover.shapes.subject import Subject, computed
from scanner.plan.tables import Column

_FEWEST_ROWS, _MOST_ROWS, _MOST_SCANNED, _MOST_NUMBERS = 10, 400, 5000, 40
_ODD = 0.8  # the share of the rows whose two numbers are an odd distance apart
_DOUBT = "a tree's numbers can only be mended all together, so it can be checked and not mended"


async def nested_sets(subject: Subject) -> list[Found]:
    sample, found = subject.sample, []
    links = [link for link in subject.links.up[sample] if _may_be_a_tree(link)]
    for left, right in _bounds(subject) if links else ():
        for link in links:
            if both := await _tested(subject, link, left, right):
                found += both
                break
    return found


def _may_be_a_tree(link: Link) -> bool:
    cheap = link.indexed or link.child.size <= _MOST_SCANNED
    return link.parent is link.child and link.named and cheap and not (link.tag or link.columns[1:])


def _bounds(subject: Subject) -> Iterator[tuple[Column, Column]]:
    """Between the two lie two numbers for each row below, and none for a leaf."""
    sample = subject.sample
    numbers = [c for c in subject.varied if is_whole(c) and c not in sample.own_ids]
    numbers = [c for c in numbers if len(sample.counts[c]) > 3 and None not in sample.counts[c]]
    for left, right in permutations(numbers[:_MOST_NUMBERS], 2):
        pairs: list[Any] = list(zip(sample.values[left], sample.values[right], strict=True))
        if len(pairs) >= _FEWEST_ROWS and _are_odd([high - low for low, high in pairs]):
            yield left, right


def _are_odd(gaps: Sequence[int]) -> bool:
    return 1 in gaps and sum(gap > 0 and gap % 2 for gap in gaps) >= _ODD * len(gaps)


async def _tested(subject: Subject, link: Link, left: Column, right: Column) -> list[Found]:
    """Both, or neither. Roots may begin anywhere, so their first number is left alone."""
    sample, alias = subject.sample, subject.sample.table.alias
    opening, closing, above = _formulas(sample, link, left, right)
    values = [stored(alias, left), f"({opening})", stored(alias, right), f"({closing})", above]
    records = await computed(subject.reader, sample, values, most=_MOST_ROWS)
    below = [record for record in records if record[4]]
    fits = [
        Fit(left, [record[0] for record in below], [record[1] for record in below]),
        Fit(right, [record[2] for record in records], [record[3] for record in records]),
    ]
    if not all(fit.stored and fit.holds_in(range(len(fit.stored))) for fit in fits):
        return []
    return [
        Found(
            sample,
            fit.column,
            formula,
            fit.agreed,
            len(fit.wrong),
            len(fit.stored),
            fit.drifted,
            frozenset({(sample, link.columns[0])}),
            doubts=[_DOUBT],
            where=where,
            only_checked=True,
        )
        for fit, formula, where in zip(fits, (opening, closing), (above, None), strict=True)
    ]


def _formulas(sample: Sample, link: Link, left: Column, right: Column) -> tuple[str, str, str]:
    """For the first number and the second, and the test of a row that has a parent."""
    ours, other = sample.table.alias, sibling_alias(sample)
    up, key, first = link.columns[0].quoted, link.referenced[0].quoted, left.quoted
    rows = f"from {sample.table.name} {other} where {other}"
    parent, last = f"{rows}.{key} = {ours}.{up}", f"select max({other}.{right.quoted})"
    before = f"{last} {rows}.{up} = {ours}.{up} and {other}.{first} < {ours}.{first}"
    return (
        f"coalesce(({before}), (select {other}.{first} {parent})) + 1",
        f"coalesce(({last} {rows}.{up} = {ours}.{key}), {ours}.{first}) + 1",
        f"exists (select {parent})",
    )
