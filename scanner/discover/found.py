"""What discovery has found, whichever way it came by it."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanner.discover.formulas import Guess, Read
from scanner.discover.names import is_a_side_table
from scanner.discover.sample import Row, Sample
from scanner.plan.tables import Column

_SOME_DRIFT = 0.2


@dataclass(frozen=True, eq=False)
class Found:
    """A derived value, or the rows of one name in a table of many counters."""

    sample: Sample
    column: Column
    formula: str  # in the column form
    agreed: int  # counts only the rows that could have disagreed
    differed: int
    sampled: int
    drifted: float  # the share of the table's rows that differ
    reads: frozenset[Read] = frozenset()
    alternatives: Sequence[str] = ()  # formulas that the data could not tell from it
    doubts: Sequence[str] = ()  # why it is only possible, each in words that can follow "but"
    where: str | None = None  # the rows that it is about, if not all
    # The keys of its entry, beside `table` and `action`. With none, it is `columns` and `where`.
    keys: Mapping[str, str | list[str]] = field(default_factory=dict)
    guess: Guess | None = None  # if it comes by a path, which then gives its entry
    counter: str | None = None  # its name, in a table of many counters
    tolerance: float = 0  # a difference up to this is not counted
    price: float | None = None  # of a formula that may be another turned round: lower is likelier
    wrong: frozenset[Row] = frozenset()  # the rows that differ, where they are known
    only_checked: bool = False  # it is printed as a rule, though an entry could write its column
    plainer: "Found | None" = None  # of a compound: the formula that it fits better than
    left_out: int = 0  # rows that differ, and that `where` takes for those of another rule

    @property
    def target(self) -> Read:
        return self.sample, self.column

    @property
    def confidence(self) -> str:
        return "possible" if self.doubts else "sure"


def in_order(values: Sequence[Found]) -> list[Found]:
    """One for each column, below those that it is built on.

    Of values that explain each other the best stays, and the others' columns fall back on their
    next formulas, which come later in `values`.
    """
    kept: dict[Read, list[Found]] = {}

    def leads_back(value: Found) -> bool:
        """A long way round among possible values shows only that one of them is not true."""
        if not value.doubts:
            return any(value.target in v.reads for read in built_on(value) for v in kept[read])
        inputs = (each for read in value.reads - {value.target} for each in kept.get(read, ()))
        return any(value.target in each.reads for each in inputs)

    def built_on(value: Found) -> set[Read]:
        found, more = set[Read](), {*value.reads}
        while more := {read for read in more if read in kept} - found - {value.target}:
            found |= more
            more = {read for target in more for each in kept[target] for read in each.reads}
        return found

    def weakness(value: Found) -> tuple[float, ...]:
        guess, fit = value.guess, round(value.drifted, 1) if value.doubts else 0
        if guess and guess.is_a_plain_copy and value.drifted < _SOME_DRIFT:
            fit = 0  # its reverse fits better only by choosing among many children
        backwards = any(is_a_side_table(sample, value.sample) for sample, _ in value.reads)
        backwards |= bool(guess and guess.looks_up_an_id)
        if value.price is not None:
            return fit, backwards, 2, value.price
        pointed = bool(guess and (guess.measure.pointed or guess.path.by_a_pointer))
        unlikeliness = guess.unlikeliness if guess else 9
        shaped = not guess and bool(value.doubts)
        return fit, backwards, pointed, shaped, round(value.drifted, 1), unlikeliness

    waiting: dict[object, list[Found]] = defaultdict(list)
    for value in values:
        waiting[value.target, value.counter].append(value)
    queue = [(weakness(its[0]), n, its) for n, its in enumerate(waiting.values())]
    heapq.heapify(queue)
    while queue:
        _, n, (value, *others) = heapq.heappop(queue)
        if not leads_back(value):
            kept.setdefault(value.target, []).append(value)
        elif others:
            heapq.heappush(queue, (weakness(others[0]), n, others))
    staying = [value for value in values if value in kept.get(value.target, ())]
    return sorted(staying, key=lambda value: len(built_on(value)))
