"""From what guesses gave on the sample to claims: which convince, and which of those is best."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Self

from scanner.discover.formulas import Filter, Guess
from scanner.discover.names import own_words
from scanner.discover.readings import Seen, are_too_few_to_refute
from scanner.discover.sample import Row

_LEAST_FIT = 0.6  # two thirds, less some room for the luck of the sample
_FEWEST_TELLING, FEWEST_ONE_WAY = 5, 4
_FEWEST_FOR_A_SHARE = 20
_LEAST_BITS = 20  # about a million to one against chance
_BITS_TO_WIN = 7
_MOST, _CLEAN, _ALL = 0.8, 0.9, 0.97  # shares of rows that agree
_MOST_ALTERNATIVES = 3
NARROW = 0.2  # of the rows. A formula for fewer does not replace one for all
NEAR = 0.25  # as `Evidence.distance` has it. Unrelated counts of one size are about 0.4 apart


class Verdict(Enum):
    REFUTED = "refuted"
    THIN = "thin"  # nothing speaks against it, and too little for it
    BACKWARDS = "backwards"  # it fits, but the names say that it is not derived
    CONVINCING = "convincing"


@dataclass(frozen=True)
class Evidence:
    guess: Guess
    verdict: Verdict
    rows: frozenset[Row]
    wrong: frozenset[Row]
    agreed: int  # counts only the rows that could have disagreed
    informative: int  # rows in which the column, or the formula, has other than its usual value
    informative_wrong: int
    two_empties: bool  # some rows with no children hold NULL, and some 0 or false
    only_above: bool  # each stored number that differs is the larger
    leaves_some_out: bool  # each stored value that differs is one that fewer children could give
    lost_them_all: bool  # most rows with no children differ
    outlives: bool  # some time is later than the latest of the children
    runs_ahead: bool  # several times differ, and each is later than the latest of the children
    at_a_limit: bool  # several numbers differ, and each is the greatest stored, and too low
    distance: float  # how far a number is from the formula's, as a share of the two

    @classmethod
    def of(cls, guess: Guess, seen: Sequence[Seen]) -> Self:
        if _is_of_only_children(guess, seen):
            guess = replace(guess, of_only_children=True)
            seen = [s._replace(telling=s.fertile) for s in seen]
        rows, wrong = (s.row for s in seen), (s.row for s in seen if not s.agrees)
        agreed = sum(s.agrees and s.fertile for s in seen)
        usual = guess.path.start.commonest(guess.column)
        informative = [s for s in seen if not (s.agrees and s.stored == usual)]
        adds_numbers = guess.adds_up and guess.measure.kind == "number"
        numbers = _number_pairs(seen) if guess.measure.counts or adds_numbers else []
        later = _are_later(guess, seen)
        return cls(
            guess,
            _verdict(guess, seen),
            frozenset(rows),
            frozenset(wrong),
            agreed,
            len(informative),
            len(informative) - _agreeing(informative),
            {None, 0} <= {s.stored for s in seen if not s.fertile},
            all(a >= b for a, b in numbers),
            _leaves_some_out(guess, seen),
            guess.may_outlive_children and not _may_fit([s for s in seen if not s.fertile]),
            any(later),
            len(later) > 1 and all(later),
            _are_at_a_limit(numbers),
            _distance(numbers),
        )

    @property
    def drifted(self) -> float:
        """The share of rows that differ, without those that were sought for their children."""
        fair = self.rows.intersection(self.guess.path.start.rows)
        return len(self.wrong & fair) / max(len(fair), 1)

    def lead(self, other: "Evidence") -> int:
        """How many more rows it fits, of those that both were tried on."""
        return len(other.wrong & self.rows) - len(self.wrong & other.rows)

    def beats(self, likelier: "Evidence") -> bool:
        """Where many rows have drifted, one of many rivals will fit a few more by chance."""
        drift = (len(self.wrong) + 0.1) / len(self.rows)
        narrow = self.guess.own_if_alone and len(self.rows) < NARROW * len(likelier.rows)
        if drift >= 1 or narrow:
            return False
        if self.wrong and likelier.drifted < 1 - _CLEAN and self._may_be_as_stale(likelier.guess):
            return False
        lucky = drift * (1 if self.guess.measure.is_flag else 0.2)
        needed = _BITS_TO_WIN * max(1, len(self.guess.filters))
        lead = self.lead(likelier)
        return lead > 0 and lead * math.log2((1 - drift) / lucky) >= needed

    def _may_be_as_stale(self, likelier: Guess) -> bool:
        """As a snapshot further away may be, or the highest number of the children it counts."""
        further = len(self.guess.path.hops) > len(likelier.path.hops)
        named = likelier.adds_up and likelier.is_spelt_out
        return self.guess.picks_a_child and (further or named)


@dataclass(frozen=True)
class Claim:
    evidence: Evidence
    alternatives: list[Guess]  # which the data could not tell from it
    convincing: bool = False  # if not, only a name or another claim speaks for it
    mended_by: Filter | None = None  # under it the rows that differ are right, and a few others not

    @property
    def guess(self) -> Guess:
        return self.evidence.guess


def _is_of_only_children(guess: Guess, seen: Sequence[Seen]) -> bool:
    """As what is paid, where each order has one payment. The rows with none then tell."""
    plain = guess.path.down and not (guess.path.hops[1:] or guess.path.sideways)
    total = guess.adds_up and not guess.measure.counts
    if not (plain and total and guess.names_its_rows):
        return False
    if own_words(*guess.measure.reads[0]) == own_words(guess.path.start, guess.column):
        return False  # either may be a snapshot of its namesake
    bare = [s for s in seen if not s.fertile]
    alone = not any(s.telling for s in seen)
    return alone and len(bare) >= _FEWEST_FOR_A_SHARE and _share(bare) >= _CLEAN


def _verdict(guess: Guess, seen: Sequence[Seen]) -> Verdict:
    """A true formula fits each sort of row: with no children, with the usual value, and the rest.

    A coincidence tends to fit only one sort.
    """
    if not guess.path.down and len({s.parent for s in seen if s.telling}) < 2 * _FEWEST_TELLING:
        if not _may_fit([s for s in seen if s.telling], _CLEAN - 0.2):
            return Verdict.REFUTED
        seen = [s._replace(telling=True) for s in seen]  # nearly one to one, so all rows must tell
    bare, fertile = [s for s in seen if not s.fertile], [s for s in seen if s.fertile]
    usual = max(counts := Counter(s.expected for s in fertile), key=counts.__getitem__, default=0)
    telling = [s for s in fertile if s.telling and s.expected != usual]
    plain = [s for s in fertile if s.expected == usual]
    sorts = [bare, [] if guess.may_be_one_family(len(plain), len(fertile)) else plain, telling]
    rare = guess.may_outlive_children and are_too_few_to_refute(len(bare), len(seen))
    if rare and _share(fertile) > _ALL:
        sorts[0] = []
    # A flag's other value is that of the rows with no children. So is a count's that is seldom 2.
    if len(counts) == 1 or (len(telling) < _FEWEST_TELLING and _is_a_named_count(guess)):
        telling = min(bare, [s for s in fertile if s.telling], key=len)
    # In families of two, a value that one child merely shares with its parent fits half.
    half = len(telling) / 2 + (0 if guess.path.down else 0.75 * math.sqrt(len(telling)))
    if telling and _agreeing(telling) <= half and _share(telling) < _CLEAN:
        return Verdict.REFUTED
    if not all(map(_may_fit, [seen, *sorts])) or _depends_on_family_size(guess, fertile):
        return Verdict.REFUTED
    fit = _share(seen)
    # A flag that is wrong one way only may have drifted, or may merely follow from the children.
    one_way = any(len(sort) >= _FEWEST_FOR_A_SHARE and _share(sort) > _ALL for sort in sorts)
    if len(counts) <= 2 and one_way and fit < _CLEAN and not guess.likeness:
        return Verdict.REFUTED
    # Any sort of child goes with a flag that large families have.
    if guess.measure.is_flag and guess.filters and fit < _MOST and not guess.likeness:
        return Verdict.REFUTED
    if len(counts) == 1 and not guess.measure.is_flag and not guess.likeness:
        return Verdict.REFUTED
    apart = len({s.parent for s in telling if s.agrees})
    if apart >= _FEWEST_TELLING and _bits(guess, seen) >= _LEAST_BITS:
        return Verdict.BACKWARDS if guess.backwards else Verdict.CONVINCING
    enough = fit >= (_MOST if guess.is_spelt_out else _CLEAN)
    return Verdict.THIN if enough and _agreeing(fertile) else Verdict.REFUTED


def _is_a_named_count(guess: Guess) -> bool:
    return guess.measure.counts and guess.likeness > 0


def _depends_on_family_size(guess: Guess, fertile: Sequence[Seen]) -> bool:
    """Drift does not keep to only children, nor spare them. What does is some other formula."""
    # Children that all keep their parent's old value have drifted only once.
    fertile = list({s.row if s.agrees else (s.parent, s.stored): s for s in fertile}.values())
    plain, others = ([s for s in fertile if s.telling is told] for told in (False, True))
    # A sum has a chance to drift with each child, and no other formula would give it in most rows.
    for one, other in [(others, plain), *([] if guess.adds_up else [(plain, others)])]:
        if len(one) >= _FEWEST_FOR_A_SHARE and _share(one) > _ALL and not _may_fit(other, _CLEAN):
            return True
    if len(others) < _FEWEST_FOR_A_SHARE:
        return False
    luck = max(0.12, 0.85 / math.sqrt(len(others)))  # the fewer rows, the less their share says
    return not _may_fit(plain, max(_share(others) - luck, 0))


def _leaves_some_out(guess: Guess, seen: Sequence[Seen]) -> bool:
    """Values that were never filled in are too low as well, and are all the same."""
    wrong: list[Any] = [(s.stored, s.expected) for s in seen if not s.agrees]
    lower = guess.measure.counts or guess.measure.call.startswith(("sum(", "max("))
    if not lower or len({held for held, _ in wrong}) < 2 or len(wrong) < FEWEST_ONE_WAY:
        return False
    return all(given is not None and (held is None or held < given) for held, given in wrong)


def _are_later(guess: Guess, seen: Sequence[Seen]) -> list[bool]:
    """For each row that differs from the latest time of its children."""
    if not (guess.is_of_a_time and guess.measure.call.startswith("max(")):
        return []
    wrong: list[Any] = [(s.stored, s.expected) for s in seen if not s.agrees]
    return [bool(held) and (not given or held > given) for held, given in wrong]


def _number_pairs(seen: Sequence[Seen]) -> list[tuple[float, float]]:
    pairs: list[Any] = [(s.stored or 0, s.expected or 0) for s in seen]
    return [(float(a), float(b)) for a, b in pairs]


def _are_at_a_limit(numbers: Sequence[tuple[float, float]]) -> bool:
    most = max((held for held, _ in numbers), default=0)
    wrong = [(held, given) for held, given in numbers if not math.isclose(held, given)]
    return most > 0 and len(wrong) > 1 and all(most == held < given for held, given in wrong)


def _distance(numbers: Sequence[tuple[float, float]]) -> float:
    return sum(abs(a - b) for a, b in numbers) / (sum(abs(a) + abs(b) for a, b in numbers) or 1)


def _agreeing(seen: Iterable[Seen]) -> int:
    return sum(s.agrees for s in seen)


def _share(seen: Sequence[Seen]) -> float:
    return _agreeing(seen) / len(seen) if seen else 1


def _may_fit(seen: Sequence[Seen], share: float = _LEAST_FIT) -> bool:
    """Whether so few sampled rows could agree, if this share of all rows did."""
    spread = math.sqrt(len(seen) * share * (1 - share))
    return _agreeing(seen) >= len(seen) * share - 1.5 * spread


def _bits(guess: Guess, seen: Sequence[Seen]) -> float:
    """How much better the guess predicts the column than the column's other values do."""
    seen = list({s.parent: s for s in seen}.values())
    held = Counter(s.stored for s in seen)
    fit = (_agreeing(seen) + 0.5) / (len(seen) + 1)
    bits = 0.0
    for s in seen:
        if not s.fertile and not guess.measure.is_flag:
            continue
        value = s.stored if s.agrees else s.expected
        in_other_rows = held[value] - 1 if s.agrees else held[value]
        chance = (in_other_rows + 3 * guessable(value)) / (len(seen) + 2)
        bits += math.log2(fit / chance if s.agrees else (1 - fit) / (1 - chance))
    return bits


def guessable(value: object) -> float:
    """The chance of meeting a value that no other row has. Small numbers are met often."""
    if isinstance(value, str):
        return 0.02
    size = abs(float(value or 0))  # type: ignore[arg-type]
    return 1 / (2 + min(size, 1e6)) if size.is_integer() else 0.02


def likeliest(rivals: Iterable[Evidence]) -> Evidence:
    """Unless another fits so many more rows that drift could not explain its lead."""
    winner, *others = sorted(rivals, key=lambda each: each.guess.rank)
    for other in others:
        if other.beats(winner):
            winner = other
    return winner


def best(candidates: Sequence[Evidence]) -> Claim | None:
    """Of one column's convincing formulas, the one that fits more rows, then the likelier."""
    convincing = [each for each in candidates if each.verdict is Verdict.CONVINCING]
    if not convincing:
        return None
    # A filter that gets a formula over the bar by luck is no part of it.
    shown = {(each.guess.path, each.guess.measure) for each in convincing}
    unfiltered = [
        each
        for each in candidates
        if not each.guess.filters and (each.guess.path, each.guess.measure) in shown
    ]
    rivals = {each.guess: each for each in (*convincing, *unfiltered)}.values()
    ranked, winner = sorted(rivals, key=lambda each: each.guess.rank), likeliest(rivals)
    equal = [
        each.guess
        for each in ranked
        if each is not winner
        and each.lead(winner) >= 0
        and not each.guess.repeats_itself
        and len(each.guess.filters) <= max(1, len(winner.guess.filters))
    ]
    return Claim(winner, equal[:_MOST_ALTERNATIVES], convincing=True)
