"""What follows from the order of a row's events: a switch, the time in a state, and a change."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from scanner.discover.compounds.children import Children
from scanner.discover.compounds.conditions import is_a_sort, one_of
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import CHANGES, Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values, combined, constant, spread
from scanner.discover.compounds.times import SPANS, in_units

_MOST_SORTS, _MOST_ORDERS = 4, 3
_LEAST_FIT, _FEWEST_UNDONE = 0.9, 2


def switches(children: Children, target: Target) -> Iterator[Term]:
    """One sort of event sets the column and another clears it, as a lock and an unlock do."""
    frame, is_set = children.frame, target.values == 1 if target.is_flag else ~target.term.nulls
    if is_set.all() or not is_set.any() or frame.fertile[is_set].mean() < _LEAST_FIT:
        return
    orders = [order for order in children.orders if not order.has_nulls][:_MOST_ORDERS]
    for sort, by in product(_sorts(frame), orders):
        order, labels = _in_order(frame, by), sorted(sort.counts)
        latest = _last(frame, np.array([sort.values[order] == label for label in labels]))
        if pair := _on_and_off(latest, is_set):
            on, off = pair
            places = np.append(order, -1)[np.where(latest[on] > latest[off], latest[on], -1)]
            sets, either = (one_of(sort, [labels[n] for n in some]).term for some in ([on], pair))
            either = replace(either, cost=2, reads=by.reads)
            last = partial(
                frame.summary, conditions=[either], ending=f" order by {by.sql} desc limit 1"
            )
            if target.is_flag:
                term = last(sets.sql, target.kind, (places >= 0) * 1.0, [sets])
                cast = "" if target.kind == "boolean" else "::integer"
                yield replace(term, sql=f"coalesce({term.sql}, false){cast}")
                continue
            for field in filter(target.term.could_equal, frame.fields):
                sql = f"case when {sets.sql} then {field.sql} end"
                term = last(sql, field.kind, spread(field.values, places), [sets, field])
                yield term.holding(field)


def _on_and_off(latest: Values, is_set: Mask) -> tuple[int, int] | None:
    """`latest` has for each sort, and each row, the place of the last such event or -1."""
    wrong = ((latest[:, None] > latest[None]) != is_set).sum(axis=2)
    on, off = divmod(int(np.argmin(wrong)), len(latest))
    undone = ((latest[on] >= 0) & (latest[on] < latest[off]) & ~is_set).sum()
    fits = wrong[on, off] <= (1 - _LEAST_FIT) * is_set.sum()
    return (on, off) if fits and undone >= _FEWEST_UNDONE else None


def stays(children: Children, target: Target) -> Iterator[Term]:
    """The time from each event of one sort to the next event, added up."""
    frame = children.frame
    moments = [order for order in children.orders if order.kind in TIMES[:2]]
    for sort, moment in product(_sorts(frame), moments):
        order = _in_order(frame, moment)
        lasted = np.diff(moment.values[order], append=np.nan)
        lasted[~np.isfinite(lasted) | (np.diff(frame.owners, append=-1) != 0)] = 0
        lasting = f"lead({moment.sql}) over (order by {moment.sql}) - {moment.sql}"
        steps = frame.summary(
            f"{sort.sql} as state, {lasting} as lasted", "", lasted, [sort, moment]
        )
        for label in sorted(sort.counts):
            test = one_of(sort, [label])
            only = f"where state = {constant(label, sort.kind)}"
            sql = f"(select coalesce(sum(lasted), '0') from {steps.sql} steps {only})"
            totals = np.round(frame.sums(lasted * test.passes[order]), 6)
            names = (*SPANS, "total", *test.names)
            yield from in_units(target, combined(sql, "interval", totals, [steps], 4, names, False))


def changes(children: Children, target: Target) -> Iterator[Term]:
    """A number less that of the sibling before, as between two readings of a meter."""
    if not target.says(CHANGES):
        return
    frame = children.frame
    for before in (test for test in children.earlier if "=" not in test.template):
        order = _in_order(frame, by := before.terms[0])
        places = np.append(order, -1)[_last(frame, before.passes[order])]
        ending = f" order by {by.sql} desc limit 1"
        for field in frame.fields:
            if field.is_amount and field.column and (ours := target.beside.get(field.column)):
                previous = frame.lifted(field, places, conditions=[before.term], ending=ending)
                for theirs in dict.fromkeys([previous, previous.or_zero]):
                    sql, values = f"{ours.sql} - {theirs.sql}", ours.values - theirs.values
                    yield combined(sql, "number", values, [ours, theirs], -2, CHANGES)


def _last(frame: Frame, passing: Mask) -> Values:
    """For each row: the place of its last child that passes, or -1."""
    return frame.reduce(np.maximum, np.where(passing, np.arange(len(frame.owners)), -1), -1)


def _sorts(frame: Frame) -> list[Term]:
    varied = (field for field in frame.fields if field.column and field.varies)
    return list(filter(is_a_sort, varied))[:_MOST_SORTS]


def _in_order(frame: Frame, by: Term) -> Values:
    """The children's places. Each row's stay together."""
    return np.asarray(np.lexsort([by.values, frame.owners]))
