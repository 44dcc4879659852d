"""Two totals of children, each under its own condition: what came in, less what went out.

Each total's values in some rows are mixed into one number. Two that make the column are then looked
up, so that the pairs need not be tried one by one.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from scanner.discover.compounds.summaries import Summaries
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term, Values
from scanner.discover.compounds.weights import Weighted, added

_MOST_OPENINGS, _MOST_TRIED = 4, 12
_OPENINGS = {"opening", "initial", "start", "starting", "base"}
Signed = tuple[tuple[int, int], ...]  # the sign and the place of each of some numbers


def two_totals(target: Target, children: Sequence[Summaries]) -> Iterator[Term]:
    """Also on top of one of the row's own amounts, such as an opening balance."""
    if not children:
        return
    own = (term for term in target.beside.values() if term.is_amount and term is not target.term)
    openings = [term.or_zero for term in own if term.words & _OPENINGS][:_MOST_OPENINGS]
    mixes = target.mixes if target.may_have_drifted else target.mixes[:1]
    tried = {each: each.mixed_totals(target, mixes) for each in children}
    totals = [(each, *way) for each, (ways, _) in tried.items() for way in ways]
    table = np.hstack([mixed for _, mixed in tried.values()])
    for opening, (mix, mixed) in product([None, *openings], zip(mixes, table, strict=True)):
        rest = target.term.or_zero.values - (opening.values if opening else 0)
        ways = [*(_singles(mixed, rest @ mix) if opening else ()), *_pairs(mixed, rest @ mix)]
        for way in ways[:_MOST_TRIED]:
            blend = [Weighted(1, opening)] if opening else []
            for sign, place in way:
                source, field, conditions = totals[place]
                blend.append(Weighted(sign, source.total(field, conditions)))
            if target.may_read(term := added(blend)) and target.share(term.values) >= 0.5:
                yield term
                if target.matches(term.values).all():
                    return


def _singles(mixed: Values, wanted: float) -> list[Signed]:
    near = abs(abs(mixed) - abs(wanted)) < 1e-10 * abs(wanted)
    return [((1 if mixed[n] * wanted > 0 else -1, int(n)),) for n in np.flatnonzero(near)[:1]]


def _pairs(mixed: Values, wanted: float) -> list[Signed]:
    """Two numbers that make the wanted one. The earliest come first."""
    order, room = np.argsort(mixed, kind="stable"), 1e-10 * abs(mixed).max() + 1e-9
    found: list[Signed] = []
    for sign in (1, -1) if abs(wanted) > room else ():
        others = sign * (wanted - mixed)
        low, high = (np.searchsorted(mixed[order], others + end) for end in (-room, room))
        for one in np.flatnonzero((high > low) & (abs(mixed) > room) & (abs(others) > room)):
            other = order[low[one] : high[one]].min()
            if sign < 0 or one < other:
                found.append(((1, int(one)), (sign, int(other))))
    return found
