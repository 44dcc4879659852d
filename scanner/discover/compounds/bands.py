"""A flag or a label that says in which range a number lies, as a tier or a grade does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import MANY_VALUES, Term, combined, constant
from scanner.discover.names import looks_derived, says_order

_NAMES = (
    *("tier", "band", "bracket", "bucket", "class", "grade", "level", "range", "severity"),
    *("segment", "badge"),
)
_MOST_BANDS = 12


def bands(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    labels = len(target.term.counts)
    if not (target.is_few and 1 < labels <= _MOST_BANDS) or target.term.is_id:
        return
    if target.kind not in ("boolean", "number", "text") or target.term.has_nulls:
        return
    for term in (term for term in terms if term.is_amount and _may_be_cut(target, term)):
        if term.has_nulls or len(term.counts) < 2 * labels - 1:
            continue
        order = np.argsort(term.values, kind="stable")
        held, numbers = target.values[order], term.values[order]
        starts = np.flatnonzero(held[1:] != held[:-1]) + 1
        if len(starts) >= labels or (numbers[starts] == numbers[starts - 1]).any():
            continue
        if np.isfinite(numbers).all():
            bounds = [_roundest(numbers[n - 1], numbers[n]) for n in starts]
            if not target.is_flag:
                yield _labelled(target, term, bounds, held[[0, *starts]].tolist())
            elif numbers[starts[0] - 1] > 0:
                yield _flagged(target, term, "<" if held[0] else ">=", bounds[0])


def _may_be_cut(target: Target, term: Term) -> bool:
    """Many a type goes with a range of some number, so the names have to speak for it."""
    if target.is_flag:
        derived = term.aggregate or (term.column and looks_derived(term.column.name))
        return bool(derived) or _is_a_scale(term)
    return target.says({*_NAMES}) and bool(term.column or term.aggregate)


def _is_a_scale(term: Term) -> bool:
    """One of the row's own numbers, such as a score, that does not merely grow with time."""
    in_time = not term.column or says_order(term.column.name) or np.nanmax(term.values) > 1e8
    return not (term.paths or in_time) and len(term.counts) > MANY_VALUES


def _flagged(target: Target, term: Term, sign: str, bound: float) -> Term:
    sql = f"{term.operand} {sign} {constant(bound, 'number')}"
    sql = sql if target.kind == "boolean" else f"({sql})::integer"
    flag = combined(sql, target.kind, target.values, [term], 7)
    return replace(flag, no_habit=_is_a_scale(term))


def _labelled(target: Target, term: Term, bounds: list[float], labels: list[object]) -> Term:
    *lower, highest = (constant(label, target.kind) for label in labels)
    whens = " ".join(
        f"when {term.operand} < {constant(bound, 'number')} then {label}"
        for bound, label in zip(bounds, lower, strict=True)
    )
    sql = f"case {whens} else {highest} end"
    return combined(sql, target.kind, target.values, [term], 5 + 2 * len(bounds), _NAMES, False)


def _roundest(below: float, least: float) -> float:
    """A number above the first, and no greater than the second."""
    steps = (10.0**power * part for power in range(15, -3, -1) for part in (1, 0.5))
    return next((least // step * step for step in steps if least // step * step > below), least)
