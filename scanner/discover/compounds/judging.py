"""Whether a formula that fits in memory is more than chance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import MANY_VALUES, TIMES, Mask, Term
from scanner.discover.names import REMAINDERS, is_a_log, is_a_setting, is_a_total, words
from scanner.discover.patterns import telling_column
from scanner.discover.shapes.expressions import PERMISSIONS

# Bits of evidence beyond what a formula costs, by how many words of the name it accounts for.
_BITS = (20, 5, 2, -1)
_MOST_WRONG_IF_NAMED, MOST_WRONG = 0.3, 0.02  # of the rows that tell
_MOST_WRONG_BLINDLY, _MOST_DRIFT = 0.4, 0.2  # of the rows that tell, and of all
_FEWEST_TELLING, _FEWEST_ROWS = 3, 10
_MOST_STEPS, _LEAST_EXACT = 5, 0.3  # of a rounding: in the last digit, and as a share of the rows
_PLAIN, _MOST_COST, _MOST_PATHS = 12, 50, 3
_EARLIER = {"previous", "prev", "old", "original", "initial", "opening"}
_OVER = {"ended", "finished", "completed", "stopped", "closed", "resolved"}
_REPEATED = {
    *("final", "effective", "current", "cache", "cached", "copy", "display", "search", "sort"),
}


@dataclass(frozen=True, eq=False)
class Compound:
    term: Term
    wrong: float  # as a share of the rows that tell
    price: float  # its cost, less what the column's name says for it
    partial: bool = False  # it says nothing of the rows in which it is NULL
    tolerance: float = 0
    scope: Term | None = None  # it says nothing of the rows that do not pass this

    @property
    def exact(self) -> bool:
        return not (self.wrong or self.partial or self.tolerance or self.scope)

    @property
    def rank(self) -> tuple[float, str]:
        fit = 100 * self.wrong + 12 * (self.wrong > 0)
        return fit + self.price, self.term.sql


def judged(target: Target, term: Term) -> Iterator[Compound]:
    """For all rows. Failing that, for those in which it gives a value."""
    if not _may_follow(target, term):
        return
    right = target.matches(term.values)
    if _is_a_copy_in_disguise(target, term, right):
        return
    price = _price(target, term)
    wrong = _wrong(target, term, right, np.ones(len(right), bool))
    if wrong is not None:
        yield Compound(term, wrong, price)
    plain = term.paths and target.likeness(term) and term.cost <= _PLAIN + 4
    # Two snapshots of one parent are equal wherever both are there, and neither is the source.
    plain = plain and not any(path.to_a_cousin for path in term.paths)
    # The rows that it would leave out may be the drifted ones, such as those whose latest is gone.
    plain = plain and not (target.contested or any(path.by_a_pointer for path in term.paths))
    if wrong != 0 and plain and _wrong(target, term, right, ~term.nulls) == 0:
        # If few rows are left out, they are those whose parent is gone.
        yield Compound(term, 0, price + (25 if wrong is None else 10), True)


def judged_within(target: Target, term: Term, scope: Term) -> Iterator[Compound]:
    """For the rows that pass a test, which has to be paid for too."""
    inside, paid = scope.values == 1, replace(term, cost=term.cost + scope.cost)
    if _may_follow(target, term) and _wrong(target, paid, target.matches(term.values), inside) == 0:
        outside = 1 - inside[target.rare].mean()
        yield Compound(term, 0, _price(target, term) + 10 + 30 * outside, scope=scope)


def _price(target: Target, term: Term) -> float:
    said = 3 * min(target.likeness(term), 2) + 4 * target.sounds_made_up
    return term.cost + 20 * term.cut_out + 10 * _may_be_turned_round(target, term) - said


def within_rounding(target: Target, term: Term) -> list[Compound]:
    """Where it is often right, and otherwise off by no more than the last of the column's digits.

    An application that keeps rounded parts and a total of the exact ones leaves such differences.
    """
    if not target.sample.can_write(target.column):
        return []  # it would be printed as a rule, which has no tolerance
    if not (step := target.last_digit) or target.matches(term.values).all():
        return []
    given = ~term.nulls & ~target.term.nulls
    gap = abs(term.values - target.values)[given].max(initial=0)
    if not step / 2 <= gap <= 1.01 * _MOST_STEPS * step < target.usual_size / 20:
        return []
    if target.share(term.values) < _LEAST_EXACT:
        return []
    tolerance = round(_MOST_STEPS * step, 6)
    loosely = judged(replace(target, tolerance=tolerance), term)
    return [replace(each, price=each.price + 6, tolerance=tolerance) for each in loosely]


def _may_be_turned_round(target: Target, term: Term) -> bool:
    """What goes into a formula fits it just as well, once that is solved for it.

    A total follows from its parts. Nobody types many decimals, and an earlier value is only kept.
    The time at which something ended gives its duration, unlike one at which it is to end.
    """
    own = [column for sample, column in term.reads if sample is target.sample]
    if target.kind in TIMES[:3] and target.says(_OVER) and not term.paths:
        return any(column.category in "NT" for column in own)
    if not (target.term.is_amount and own):
        return False
    if any(is_a_total(column.name) for column in own) and not target.says({"total", *REMAINDERS}):
        return True
    if any(REMAINDERS.intersection(words(c.name)) for c in own) and not target.says(REMAINDERS):
        return True
    # A division that always comes out even undoes a product.
    even = term.loose and "/ nullif(" in term.sql and not term.has_many_decimals
    if (even or target.says(_EARLIER)) and not term.paths:
        return True
    read = (target.beside[column] for column in own if column in target.beside)
    return any(each.has_many_decimals for each in read) and not target.term.has_many_decimals


def _is_a_copy_in_disguise(target: Target, term: Term, right: Mask) -> bool:
    """As a column of the row is, once it is multiplied by something that is nearly always 1."""
    if term.column or not target.term.is_amount:
        return False
    others = (each for each in target.beside.values() if each is not target.term)
    read = (each for each in others if each.is_amount and each.reads < term.reads)
    return any(target.matches(each.values).sum() >= right.sum() for each in read)


def _may_follow(target: Target, term: Term) -> bool:
    if term.cost > _MOST_COST or len(term.paths) > _MOST_PATHS:
        return False
    if target.is_a_stamp and not _may_stamp(target, term):
        return False
    if target.is_flag and target.says({"can"}):
        return False
    if target.is_flag and (is_a_setting(target.column.name) or target.says(PERMISSIONS)):
        return bool((term.paths or term.in_document) and target.likeness(term))
    in_the_key = target.sample.key and not target.sample.can_write(target.column)
    if in_the_key and any(path.by_a_pointer for path in term.paths):
        return False
    if term.in_document:
        return True
    if in_the_key and not term.column:
        return False  # a part of a key is at most a copy
    named = target.likeness(term) or target.looks_derived
    if not term.paths:
        if term.column:  # most that are equal today are a snapshot, or a default
            return target.says(_REPEATED) and target.kind not in TIMES and not target.is_flag
        # Columns of one row go together for many reasons, so the name has to speak for it.
        return bool(named or target.sounds_made_up) or _is_no_habit(target, term)
    few = target.is_few and (target.kind != "number" or len(target.term.counts) < 5)
    if named or not (few or target.term.is_id):
        return True
    return not target.term.is_id and term.cost <= (20 if target.sounds_made_up else 13)


def _may_stamp(target: Target, term: Term) -> bool:
    """Rows that are saved together are stamped together, so only a few formulas say more."""
    if term.in_document:
        return term.is_near and bool(target.likeness(term))
    plain = term.cost <= _PLAIN or term.sql.startswith("greatest(")
    logged = any(is_a_log(path.last.sample) for path in term.paths)
    return plain and _is_of_children(term) and "max(" in term.sql and not logged


def _is_no_habit(target: Target, term: Term) -> bool:
    """Also where several numbers always give this one, or a product does."""
    varied = target.term.is_amount and len(target.term.counts) > MANY_VALUES
    several = len(term.reads) > 2 or " * " in term.sql
    return term.no_habit or bool(varied and several and target.matches(term.values).all())


def _is_of_children(term: Term) -> bool:
    return any(path.down and not (path.single or path.sideways) for path in term.paths)


def _wrong(target: Target, term: Term, right: Mask, rows: Mask) -> float | None:
    """The share of the telling rows in which it is wrong, if it is convincing."""
    wrong, hits = (rows & ~right).sum(), rows & right & target.telling
    share = float(wrong / max(wrong + hits.sum(), 1))
    simple = term.cost < 30 and len(term.paths) < 3
    lenient = (target.may_have_drifted and simple) or (term.in_document and not target.is_few)
    lenient |= term.windowed and not target.contested
    if hits.sum() < _FEWEST_TELLING or len(right) < _FEWEST_ROWS:
        return None
    if wrong and target.is_a_stamp and not term.in_document:
        return None  # it is set for other reasons too
    if share > (_MOST_WRONG_IF_NAMED if lenient else MOST_WRONG) and not (
        simple and _looks_like_drift(target, term, right, share)
    ):
        return None
    bits = target.surprise[rows & right & _independent(target, term)].sum()
    if not term.paths or not target.is_few:
        bits = min(bits, target.surprise[hits].sum() + hits.sum())
    bits -= wrong * (2 + math.log2(rows.sum() / max(wrong, 1)))
    needed = term.cost + max(0, term.cost - _PLAIN) / 2 + _BITS[min(target.likeness(term), 3)]
    return share if bits >= needed else None


def _looks_like_drift(target: Target, term: Term, right: Mask, share: float) -> bool:
    """The name speaks for the formula, and the few rows that differ have nothing in common."""
    if target.contested or share > _MOST_WRONG_BLINDLY or (~right).mean() > _MOST_DRIFT:
        return False
    if not (target.likeness(term) or term.in_document):
        return False
    if target.is_few and _is_of_children(term) and not target.looks_derived:
        return False  # a type or a state goes with those of its children
    others = {column: each.listed for column, each in target.beside.items()}
    return not telling_column(right.tolist(), others | {target.column: term.listed})


def _independent(target: Target, term: Term) -> Mask:
    """Rows that get their value from one parent are one piece of evidence."""
    from_parents = bool(term.paths) and all(not p.down or p.sideways for p in term.paths)
    links = {column for path in term.paths for column in path.columns}
    own = {column for sample, column in term.reads if sample is target.sample}
    if not from_parents or own - links - {target.column}:
        return np.ones(len(term.values), bool)
    keys = zip(
        *(target.beside[c].values.tolist() for c in links if c in target.beside), strict=True
    )
    first = np.zeros(len(term.values), bool)
    first[list({str(key): n for n, key in enumerate(keys)}.values())] = True
    return first
