"""A field of one child: the least or the greatest, or that of the first or the last in an order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, product

import numpy as np

from scanner.discover.compounds.children import LEAST_REACHED, Children, ranked
from scanner.discover.compounds.conditions import Condition
from scanner.discover.compounds.frames import Frame
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, Values
from scanner.discover.compounds.times import day_of
from scanner.discover.paths import Path

_LAST = ("max", "last", "latest", "newest", "highest", "current", "updated")
_FIRST = ("min", "first", "earliest", "oldest", "lowest", "created", "start")
_LATEST = {"last", "latest"}
_RECORDS = {
    *("best", "worst", "top", "winning", "leading", "max", "min", "highest", "lowest", "largest"),
    *("biggest", "smallest", "longest", "shortest", "fastest", "slowest", "cheapest", "nearest"),
}
_MOST_SOURCES, _MOST_MEASURES, _MOST_WITH_A_DEFAULT = 3, 6, 0.8


def picks(children: Children, target: Target) -> Iterator[Term]:
    known = children.orders
    if target.says(_RECORDS):
        measures = (f for f in children.frame.fields if f.is_amount or f.kind == "interval")
        known = [*[each for each in measures if each.column][:_MOST_MEASURES], *known]
    for field, hits in _sources(children.frame, target):
        ordered = field.kind == "number" or field.kind in TIMES
        orders = [*([field] if ordered else []), *(o for o in known if o is not field)]
        for order, last in product(orders or [ranked(field)], (True, False)):
            if term := _pick(children, target, field, hits, order, last):
                yield term
                if target.matches(term.values).all():
                    return


def extreme(
    children: Children, field: Term, last: bool, conditions: Sequence[Condition] = ()
) -> Term:
    frame = children.frame
    values = np.where(frame.passing(conditions), field.values, np.nan)
    values = frame.reduce(np.fmax if last else np.fmin, values, np.nan)
    call, names = (f"max({field.sql})", _LAST) if last else (f"min({field.sql})", _FIRST)
    term = frame.summary(call, field.kind, values, [field], [c.term for c in conditions], names)
    return replace(term.holding(field), cost=term.cost + 1)


def _sources(frame: Frame, target: Target) -> list[tuple[Term, Mask]]:
    """The fields in which some child has its row's value, each with those children."""
    wanted, telling, sources = target.values[frame.owners], _telling(frame, target), []
    days = (day_of(f) for f in frame.fields if target.kind == "date" and f.kind in TIMES[:2])
    for field in (*frame.fields, *days):
        if not (field.could_equal(target.term) and _may_pick(frame.path, target, field)):
            continue
        hits = (field.values == wanted) & ~field.nulls
        found = frame.reduce(np.logical_or, hits, False)
        share = np.count_nonzero(found & telling) / np.count_nonzero(telling)
        if share < (1 if target.contested else LEAST_REACHED):
            continue
        # If all children have it, they may as well have it from the row.
        if (found & frame.reduce(np.logical_or, ~hits, False)).sum() < 3:
            continue
        # Where the next row's children have it as often, so small a number is there by chance.
        others = field.values == np.roll(target.values, 1)[frame.owners]
        luck = frame.reduce(np.logical_or, others, False)[frame.fertile].mean()
        if luck > 0.4 and not (target.likeness(field) or field.kind == "text"):
            continue
        if target.may_read(frame.summary(field.sql, field.kind, field.values, [field])):
            sources.append((-round(share, 1), -target.likeness(field), field, hits))
    sources.sort(key=lambda each: each[:2])
    return [(field, hits) for *_, field, hits in sources[:_MOST_SOURCES]]


def _telling(frame: Frame, target: Target) -> Mask:
    """Less the rows that have no children yet, if those hold a default, such as the first state."""
    bare = Counter(compress(target.term.listed, ~frame.fertile))
    default = max(bare.values(), default=0) >= _MOST_WITH_A_DEFAULT * bare.total()
    fertile: Mask = target.telling & frame.fertile
    return fertile if default and fertile.any() else target.telling


def _at_their_start(target: Target) -> Mask:
    """The rows whose `last_post_at` is still their own time, or whose `last_user` their author.

    That may be so for want of a child that counts, though the first child has that value too.
    """
    none = np.zeros(len(target.values), bool)
    if not target.says(_LATEST):
        return none
    others = (term for term in target.beside.values() if not term.words & _LATEST)
    firsts = [term for term in others if term.is_a_time or term.is_id or term.kind == "text"]
    same = [target.matches(term.values) for term in firsts if term.could_equal(target.term)]
    return max(same, key=np.sum, default=none)


def _may_pick(path: Path, target: Target, field: Term) -> bool:
    """Some child has any of a few values, by chance."""
    if not target.is_few:
        return True
    if path.sideways and not path.hops[0].link.one_to_one:
        return target.looks_derived
    if target.kind == "text" and len(target.term.counts) > 2:
        named = target.likeness(field) or field.in_document or target.sounds_made_up
        return bool(named) or len(target.term.counts) > 5
    return bool(target.likeness(field)) and target.sounds_made_up


def _pick(
    children: Children, target: Target, field: Term, hits: Mask, by: Term, last: bool
) -> Term | None:
    frame, key, sign = children.frame, children.key, -1 if last else 1
    keys = [by] + ([key] if key and key is not by and key.kind == "number" else [])
    order = np.lexsort([*(sign * each.values for each in reversed(keys)), frame.owners])
    places, none = np.arange(len(order), dtype=np.int32), len(order)
    empty = ~frame.reduce(np.logical_or, hits, False)  # whatever they hold is a default
    empty |= _at_their_start(target)

    def first(masks: Mask) -> Values:
        """For each row: the place of its first child that passes, or -1."""
        passing = np.where(masks[:, order] & ~by.nulls[order], places, none)
        return np.asarray(np.append(order, -1)[frame.reduce(np.minimum, passing, none)])

    def judge(masks: Mask) -> tuple[Mask, Mask]:
        picked = first(masks)
        given = hits[picked] | (target.term.nulls & field.nulls[picked])
        possible = empty | frame.reduce(np.logical_or, masks & hits, False)
        return np.where(picked < 0, empty, given), possible

    needed = children.only(hits) & ~empty[frame.owners]
    if (conditions := children.narrowed(target, judge, needed)) is None:
        return None
    if by is field:
        return extreme(children, field, last, conditions)
    tests = [each.term for each in conditions]
    if by.nulls.any():
        tests.append(replace(by, sql=f"{by.operand} is not null", cost=0))
    ending = f" order by {', '.join(each.sql + ' desc' * last for each in keys)} limit 1"
    (picked,), names = first(frame.passing(conditions)[None]), _LAST if last else _FIRST
    term = frame.lifted(field, picked, conditions=tests, names=names, ending=ending)
    return replace(term, reads=term.reads | by.reads, cost=term.cost + 2 + (by is not key) / 2)
