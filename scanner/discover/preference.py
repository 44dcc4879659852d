"""Which comes first of the formulas that paths, shapes and compounds have given one column.

`beside` are the formulas along paths of all the table's columns.
"""

from collections.abc import Sequence
from dataclasses import replace

from scanner.discover.found import Found
from scanner.discover.ranking import NARROW

MOST_DRIFT = 0.15  # of the rows. If more differ, the formula more likely lacks something
_LITTLE_DRIFT = 0.06


def better(along: list[Found], shaped: list[Found], beside: Sequence[Found]) -> list[Found]:
    """A value is best taken from the rows that it sums up, unless another shape fits far better."""
    if not (along and shaped):
        return along or shaped
    if shaped[0].only_checked:
        return shaped  # a first number is one more than the parent's in half of any tree
    beaten = along[0].doubts and shaped[0].drifted < along[0].drifted / 2
    return shaped if beaten and not _drifted_with(along[0], shaped[0], beside) else along


def with_compounds(
    first: list[Found], compound: list[Found], beside: Sequence[Found]
) -> list[Found]:
    """The likeliest first. Drift can be fitted by one more term, so a compound needs far less."""
    if first:
        compound = [each for each in compound if not _drifted_with(first[0], each, beside)]
    ahead = [c for c in compound if all(_fits_far_better(c, each) for each in first)]
    behind = [each for each in compound if each not in ahead]
    if first and first[0].drifted < MOST_DRIFT:
        ahead = [replace(each, plainer=first[0]) for each in ahead]
    ranked = [*ahead, *first, *behind]
    most = ranked[0].drifted + 0.02 if ranked else 0
    return [each for each in ranked if each.counter or each.drifted <= most or _is_kept(each)]


def _fits_far_better(compound: Found, first: Found) -> bool:
    narrow = compound.where and compound.sampled < NARROW * first.sampled
    return compound.drifted < first.drifted / 20 and not (narrow and first.drifted < _LITTLE_DRIFT)


def past_stale_inputs(value: Found, done: Sequence[Found]) -> Found:
    """Its plainer formula, if it fits better only by reading what has gone stale in the same way.

    When `stock` is changed alone, `reserved + available` still adds up to the old total of stock.
    """
    if not (value.plainer and (guess := value.plainer.guess)):
        return value
    only_its = value.reads - guess.reads
    stale = (each for each in done if each.differed and each.target in only_its)
    lagging = any(not each.reads.isdisjoint(guess.measure.reads) for each in stale)
    return value.plainer if lagging else value


def _is_kept(value: Found) -> bool:
    """In reserve, since what fits better may read a column that follows from this one."""
    return not value.doubts or bool(value.guess and value.guess.is_a_plain_copy)


def _drifted_with(total: Found, other: Found, beside: Sequence[Found]) -> bool:
    """Whether another formula fits better only as the totals of one row go wrong together.

    Not so if it reads a column that is the same sum, as `subtotal - discount` does.
    """
    guess = total.guess
    if not (guess and guess.adds_up and 0 < total.drifted < MOST_DRIFT):
        return False
    if guess.path.last.sample is total.sample or any(s is not total.sample for s, _ in other.reads):
        return False
    return not any(each.formula == total.formula for each in beside if each.target in other.reads)
