"""What reports keep of a row's children: their different values, times, averages and shares."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations

import numpy as np

from scanner.discover.compounds.children import LEAST_REACHED, Children
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.histories import stays
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Term, Values
from scanner.discover.compounds.times import SPANS, day_of, in_units, is_a_span

_DISTINCT = ("distinct", "unique", "different", "count", "num")
_SHARES = ("percent", "percentage", "pct", "ratio", "rate", "share", "progress", "completeness")
_AVERAGES = ("avg", "average", "mean", "weighted", "median", "p50", "typical")
_MOST_MOMENTS, _MOST_SHARES, _MOST_NUMBERS, _MOST_FRAMES = 5, 3, 8, 16


def statistics(children: Children, target: Target) -> Iterator[Term]:
    """Those that give the column's values, or may once they are rounded."""
    frame, terms = children.frame, list[Term]()
    if target.term.whole and _may_count_some(frame, target):
        terms += _distinct(frame)
    if is_a_span(target):
        terms += [*_durations(frame, target), *stays(children, target)]
    if target.kind == "number" and target.says({*_AVERAGES}):
        terms += [*_averages(frame), *_means_of_some(children, target)]
    if target.says({*_SHARES}):
        terms += _shares(children, target)
    for term in terms:
        if target.may_read(term) and _nearness(target, term.values) >= 0.5:
            yield term


def _nearness(target: Target, values: Values) -> Values:
    """The share of the telling rows that are within a rounding, along the last axis."""
    gaps = abs(values - target.values)[..., target.rare]
    return np.asarray((gaps < target.rounding).mean(axis=-1))


def _may_count_some(frame: Frame, target: Target) -> bool:
    stored = target.term.or_zero.values
    return bool(((stored <= frame.sizes) & (stored > 0))[target.rare].mean() >= LEAST_REACHED)


@lru_cache(maxsize=_MOST_FRAMES)
def _distinct(frame: Frame) -> list[Term]:
    terms = []
    for field in frame.fields:
        if field.kind in TIMES[:2]:
            field = day_of(field)
        if field.kind in ("text", "date") or field.is_id:
            owners, values = (each[~field.nulls].tolist() for each in (frame.owners, field.values))
            pairs = {*zip(owners, values, strict=True)}
            counts = np.bincount([owner for owner, _ in pairs], minlength=frame.size) * 1.0
            if (counts < frame.sums(~field.nulls)).sum() >= 3 and counts.max() > 1:
                call = f"count(distinct {field.sql})"
                terms.append(frame.summary(call, "number", counts, [field], (), _DISTINCT))
    return terms


def _durations(frame: Frame, target: Target) -> Iterator[Term]:
    """The time from one moment of each child to another, added up or averaged."""
    moments = [field for field in frame.fields if field.kind in TIMES[:2]][:_MOST_MOMENTS]
    for start, end in permutations(moments, 2):
        seconds = end.values - start.values
        known = np.isfinite(seconds)
        if start.kind != end.kind or not (seconds[known] > 0).any():
            continue
        total, sizes = frame.sums(np.where(known, seconds, 0)), frame.sums(known)
        total[sizes == 0] = np.nan
        ways = (
            ("sum", total, ("sum", "total")),
            ("avg", total / sizes, ("avg", "average", "mean")),
        )
        for function, values, names in ways:
            call, values = f"{function}({end.sql} - {start.sql})", np.round(values, 6)
            span = frame.summary(call, "interval", values, [start, end], (), (*names, *SPANS))
            yield from in_units(target, span)


def _averages(frame: Frame) -> Iterator[Term]:
    """A median, and a mean in which each child counts for as much as another of its numbers."""
    numbers = [field for field in frame.fields if field.is_amount and field.varies][:_MOST_NUMBERS]
    for field in numbers:
        call = f"percentile_cont(0.5) within group (order by {field.sql})"
        yield frame.summary(call, "number", frame.medians(field), [field], (), _AVERAGES)
    for field, weight in permutations(numbers, 2):
        weights = frame.sums(weight.or_zero.values)
        totals = frame.sums(weight.or_zero.values * field.or_zero.values)
        total = f"sum({weight.operand}::numeric * {field.operand}::numeric)"
        call = f"{total} / nullif(sum({weight.sql})::numeric, 0)"
        means = totals / np.where(weights == 0, np.nan, weights)
        yield frame.summary(call, "number", means, [field, weight], (), _AVERAGES)


def _means_of_some(children: Children, target: Target) -> Iterator[Term]:
    """Of the children that pass one condition."""
    frame, conditions = children.frame, children.conditions_for(target)
    numbers = [field for field in frame.fields if field.is_amount and target.likeness(field)]
    for field in numbers[:_MOST_NUMBERS] if conditions.each else ():
        passes = conditions.passes & ~field.nulls
        table = frame.sums(passes * field.or_zero.values) / frame.sums(passes)
        best = int(np.argmax(_nearness(target, table)))
        test = conditions.each[best].term
        yield frame.summary(f"avg({field.sql})", "number", table[best], [field], [test], _AVERAGES)


def _shares(children: Children, target: Target) -> Iterator[Term]:
    """Of the children that pass one condition, as a fraction or in percent."""
    frame, conditions = children.frame, children.conditions_for(target)
    if target.kind != "number" or not conditions.each:
        return
    whole = 100 if max(target.term.counts) > 1 else 1
    passing = frame.sums(conditions.passes)
    table = whole * passing / frame.sizes
    for n in np.argsort(-_nearness(target, table), kind="stable")[:_MOST_SHARES]:
        test = conditions.each[n].term
        call = f"{whole}.0 * count(*) filter (where {test.sql}) / nullif(count(*), 0)"
        yield frame.summary(call, "number", table[n], [test], (), _SHARES)
