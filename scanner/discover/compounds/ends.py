"""The greatest or the least of several terms, as the time of a row's last activity is."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, combined

_ENDS = {"greatest": np.fmax, "least": np.fmin}  # both pass over NULL
_MOST_TERMS = 5
_LEAST_OWN_SHARE = 0.05  # of the rows, that only one of two terms gives
_FOR_A_LOSS = 10  # rows that a term must give for each in which it goes too far


def either_end(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """`terms` are right in some rows, and the best come first."""
    ordered = [term for term in terms if term.is_amount or term.kind in TIMES]
    for one, other in combinations(ordered, 2):
        ours, theirs = target.matches(one.values), target.matches(other.values)
        if min((ours & ~theirs).sum(), (theirs & ~ours).sum()) >= _LEAST_OWN_SHARE * len(ours):
            yield from (_end(name, [one, other]) for name in _ENDS)


def latest_of_all(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """Of times: the one that gives most rows, then the one that gives most of the rest, and so on.

    A time that only a few rows end in is among them too, as that of an edit is.
    """
    times = [t for t in terms if t.kind == target.kind and t.column and t.is_a_time]
    if not (target.term.is_a_time and times):
        return
    table = np.array([term.values for term in times])
    prices = np.array([term.cost for term in times])  # in rows, so that a near one is preferred
    for name, choose in _ENDS.items():
        chosen, values = list[Term](), np.full(len(target.values), np.nan)
        while len(chosen) < _MOST_TERMS:
            ends = choose(values, table)
            overshot = (~target.matches(choose(ends, target.values))).sum(axis=1)
            right = target.matches(values) | target.term.nulls
            gained = (target.matches(ends) & ~right).sum(axis=1)
            useful = np.flatnonzero(gained > _FOR_A_LOSS * overshot)
            if not len(useful):
                break
            best = useful[np.argmax((gained - _FOR_A_LOSS * overshot - 2 * prices)[useful])]
            chosen.append(times[best])
            values = ends[best]
        if (chosen := _those_needed(target, name, chosen))[1:]:
            yield _end(name, chosen)


def _those_needed(target: Target, name: str, terms: list[Term]) -> list[Term]:
    """An early choice may give no row that the later ones do not."""
    for term in terms:
        rest = [other for other in terms if other is not term]
        if rest and target.share(_end(name, rest).values) >= target.share(_end(name, terms).values):
            terms = rest
    return terms


def _end(name: str, terms: Sequence[Term]) -> Term:
    sql = f"{name}({', '.join(term.sql for term in terms)})"
    values = _ENDS[name].reduce([term.values for term in terms])
    return combined(sql, terms[0].kind, values, terms, 2, loose=False)
