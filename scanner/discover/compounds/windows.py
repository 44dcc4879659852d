"""Counts and sums of the children that lie in a window of time, such as the last 30 days.

The children are put in the order of their time, and each row's share is mixed into one running
total. A window is then two places between which that total grows by the mix of the stored values.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from scanner.discover.compounds.children import Children
from scanner.discover.compounds.conditions import Condition
from scanner.discover.compounds.target import Moving, Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values, constant
from scanner.discover.reading import Reader
from scanner.discover.sample import SQL

_WORDS = ("window", "recent", "period", "current", "past", "last", "this")
_DAYS = (1, 6, 7, 13, 14, 28, 29, 30, 31, 60, 90, 180, 365)
_DAY, _MOST_CONDITIONS, _MOST_MOMENTS = 86400, 24, 4


def windows(children: Children, target: Target, weights: Values) -> Iterator[list[Condition]]:
    """Conditions under which the children's weights may add up to the column."""
    moments = [field for field in children.frame.fields if field.kind in TIMES[:3] and field.varies]
    for moment in moments[:_MOST_MOMENTS]:
        if (conditions := _window(children, target, weights, moment)) is not None:
            yield conditions


def _window(
    children: Children, target: Target, weights: Values, moment: Term
) -> list[Condition] | None:
    stored = target.term.or_zero.values
    order = np.argsort(moment.values, kind="stable")[: np.count_nonzero(~moment.nulls)]
    times, owners = moment.values[order], children.frame.owners[order]
    cuts = np.flatnonzero(np.diff(times, prepend=-np.inf, append=np.inf) > 0)
    conditions = children.conditions_for(target).each[:_MOST_CONDITIONS]
    for mix in target.mixes:
        for tests in ([], *([each] for each in conditions)):
            counted = (children.frame.passing(tests) * weights)[order]
            totals = np.append(0, np.cumsum(counted * mix[owners]))[cuts]
            if ends := _ends(totals, float(stored @ mix)):
                fitted = _fitted(target, owners, counted, cuts, *ends)
                return [*tests, *_bounds(target, moment, times[counted != 0], times, fitted)]
    return None


def _ends(totals: Values, wanted: float) -> tuple[range, range] | None:
    """The places at which it may begin, and those at which it may end."""
    room = 1e-9 * abs(wanted)
    low, high = (np.searchsorted(totals, totals + wanted + end) for end in (-room, room))
    if not (wanted > 0 and (met := np.flatnonzero(high > low)).size):
        return None
    return range(met[0], met[-1] + 1), range(low[met[-1]], high[met[-1]])


def _fitted(
    target: Target, owners: Values, counted: Values, cuts: Values, firsts: range, lasts: range
) -> tuple[int, int]:
    """Of the places that fit a few rows, those that fit the most."""
    stored = target.term.or_zero.values

    def hits(first: int, last: int) -> int:
        totals = np.bincount(owners[first:last], counted[first:last], len(stored))
        return int(np.count_nonzero(abs(totals - stored) < 0.005))

    starts, ends = (cuts[places][:: 1 + len(places) // 200].tolist() for places in (firsts, lasts))
    last = max(reversed(ends), key=lambda place: hits(starts[-1], place))
    return max(reversed(starts), key=lambda place: hits(place, last)), last


def _bounds(
    target: Target, moment: Term, counted: Values, times: Values, ends: tuple[int, int]
) -> list[Condition]:
    """Each lies between two children that count, and is as round as that allows."""
    bounds = []
    for sign, place in zip((">=", "<"), ends, strict=True):
        split = np.searchsorted(counted, times[place]) if place < len(times) else len(counted)
        if 0 < split < len(counted):
            at, sql = _round_time(moment, counted[split - 1], counted[split], target.moving)
            passes: Mask = moment.values >= at if sign == ">=" else moment.values < at
            bounds.append(Condition(f"{{0}} {sign} {{value}}", (moment,), passes, 3, sql, _WORDS))
    return bounds


def _round_time(
    moment: Term, after: float, until: float, moving: Sequence[Moving]
) -> tuple[float, str]:
    """One that moves with today's date, if such a one fits. Or else a constant."""
    for sql, zoned, bare in moving:
        if after < (at := zoned if moment.kind == TIMES[0] else bare) <= until:
            return at, sql
    steps = (until // step * step for step in (_DAY, 3600, 60, 1, 1e-6))
    at = next((each for each in steps if each > after), until)
    return at, constant(at, moment.kind)


async def moving_times(reader: Reader) -> list[Moving]:
    """Where windows often begin, the likeliest first."""
    moments = ["current_date", *(f"date_trunc('{unit}', now())" for unit in ("year", "month"))]
    moments += [f"current_date - {days}" for days in _DAYS]
    moments += [f"date_trunc('{unit}', now())" for unit in ("quarter", "week")]
    moments += [f"now() - interval '{days} days'" for days in _DAYS]
    statement = SQL["moments"].format(moments=", ".join(moments))
    found = await reader.once(lambda tx: tx.fetch(statement))
    return [Moving(sql, *row) for sql, row in zip(moments, found, strict=True)]
