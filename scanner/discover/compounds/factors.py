"""Numbers with a product inside a sum, or a sum inside a product.

As with `cases * case_size + units - counted`, and `quantity * (price - cost)`. Each term's values
are mixed into one number, so that what makes the column is looked up, and not tried one by one.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from scanner.discover.compounds.arithmetic import rounded, signed_pairs
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Mask, Term, Values, combined, mixing
from scanner.discover.compounds.weights import Weighted, added
from scanner.discover.sample import half_a_unit

_MOST_FACTORS, _MOST_TRIED, _FEWEST_ROWS = 4, 6, 12
_EVENLY = 0.9  # of the rows


def nested(target: Target, amounts: Sequence[Term]) -> Iterator[Term]:
    """Of the row's own amounts, with NULL as 0."""
    own = [term for term in amounts if term.column and not term.paths]
    rows = np.isfinite(target.values) & (target.values != 0)
    if len(own) < 3 or rows.sum() < _FEWEST_ROWS:
        return
    yield from _with_a_product(own, target.values, rows)
    for factor, rest in islice(_divisions(target, own, rows), _MOST_FACTORS):
        others = [term for term in own if term is not factor]
        even = rows & np.isfinite(rest)
        for inner in (
            *_without_a_product(others, rest, even),
            *_with_a_product(others, rest, even),
        ):
            sql = f"{factor.operand}::numeric * {inner.operand}"
            yield combined(sql, "number", factor.values * inner.values, [factor, inner], 2)


def _divisions(target: Target, own: Sequence[Term], rows: Mask) -> Iterator[tuple[Term, Values]]:
    """Each term that goes into the column evenly, and how often. NaN where it does not."""
    for places in (0, 2):
        for term in own:
            rest = rounded(target.values / term.values, places)
            even = abs(rest * term.values - target.values) < half_a_unit(target.column)
            if even[rows].mean() >= _EVENLY and (abs(term.values[rows]) > 1).mean() > 0.3:
                yield term, np.where(even, rest, np.nan)


def _without_a_product(terms: Sequence[Term], wanted: Values, rows: Mask) -> Iterator[Term]:
    mix = mixing(int(rows.sum()))
    blends = _blends(terms, rows, mix, np.array([wanted[rows] @ mix]))
    return (added(blend) for _, blend in blends if blend[1:])


def _with_a_product(terms: Sequence[Term], wanted: Values, rows: Mask) -> Iterator[Term]:
    """Two terms multiplied, and one or two added or taken away."""
    table, mix = np.array([term.or_zero.values[rows] for term in terms]), mixing(int(rows.sum()))
    pairs = np.triu_indices(len(terms), 1)
    products = ((table * mix) @ table.T)[pairs]
    telling = np.flatnonzero(products)
    for n, blend in _blends(terms, rows, mix, wanted[rows] @ mix - products[telling]):
        one, other = (terms[side[telling[n]]].or_zero for side in pairs)
        sql = f"{one.operand}::numeric * {other.operand}"
        product = combined(sql, "number", one.values * other.values, [one, other], 2, loose=False)
        if not any(part.term.reads & product.reads for part in blend):
            yield added([Weighted(1, product), *blend])


def _blends(
    terms: Sequence[Term], rows: Mask, mix: Values, wanted: Values
) -> Iterator[tuple[int, list[Weighted]]]:
    """One or two terms with their signs, and which of the wanted numbers they make."""
    terms = [term.or_zero for term in terms if term.or_zero.values[rows].any()]
    which, signs = signed_pairs(len(terms))
    singles = np.array([*(term.values[rows] @ mix for term in terms), 0])
    mixed = (singles[which] * signs).sum(axis=1)
    order, room = np.argsort(mixed, kind="stable"), 1e-10 * abs(wanted) + 1e-9
    low, high = (np.searchsorted(mixed[order], wanted + end) for end in (-room, room))
    for n in np.flatnonzero((high > low) & (abs(wanted) > 1e-6))[:_MOST_TRIED]:
        first = order[low[n] : high[n]].min()
        parts = zip(which[first].tolist(), signs[first].tolist(), strict=True)
        yield int(n), [Weighted(sign, terms[at]) for at, sign in parts if at < len(terms)]
