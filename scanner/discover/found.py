"""What discovery has found, whichever way it came by it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanner.discover.sample import Sample
from scanner.plan.tables import Column

Read = tuple[Sample, Column]


@dataclass(frozen=True)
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

    @property
    def target(self) -> Read:
        return self.sample, self.column

    @property
    def confidence(self) -> str:
        return "possible" if self.doubts else "sure"
