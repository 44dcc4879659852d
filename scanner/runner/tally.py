"""What a command that runs to an end has done so far."""

from collections.abc import Callable
from dataclasses import dataclass, field

from scanner.lanes.lane import Result
from scanner.store.requests import Outcome

# Takes a label, how much is done, and how much there is (0 if that is unknown).
ShowProgress = Callable[[str, int, int], None]


@dataclass
class Tally:
    examined: int = 0
    enqueued: int = 0
    covered: int = 0
    undelivered: int = 0
    skipped: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.undelivered or self.skipped or self.problems)

    def add(self, result: Result) -> None:
        self.enqueued += result.count(Outcome.ENQUEUED)
        self.covered += result.count(Outcome.COVERED)
        self.undelivered += result.count(Outcome.BUSY, Outcome.FAILED)
