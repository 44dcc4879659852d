"""What discovery has found, whichever way it came by it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanner.discover.formulas import Guess, Read
from scanner.discover.sample import Sample
from scanner.plan.tables import Column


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

    @property
    def target(self) -> Read:
        return self.sample, self.column

    @property
    def confidence(self) -> str:
        return "possible" if self.doubts else "sure"


def in_order(values: Sequence[Found]) -> list[Found]:
    """Each below those that it is built on. Of values that explain each other, the best stays."""
    kept: dict[Read, list[Found]] = {}

    def built_on(value: Found) -> set[Read]:
        direct = [read for read in value.reads if read in kept and read != value.target]
        return {*direct}.union(*(built_on(each) for read in direct for each in kept[read]))

    def weakness(value: Found) -> tuple[bool, bool, float, float]:
        guess = value.guess
        pointed, unlikeliness = (guess.measure.pointed, guess.unlikeliness) if guess else (False, 9)
        return pointed, not guess and bool(value.doubts), round(value.drifted, 1), unlikeliness

    for value in sorted(values, key=weakness):
        if not any(value.target in each.reads for read in built_on(value) for each in kept[read]):
            kept.setdefault(value.target, []).append(value)
    staying = [value for value in values if value in kept.get(value.target, ())]
    return sorted(staying, key=lambda value: len(built_on(value)))
