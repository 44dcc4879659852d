"""What a command that runs to an end has done so far."""

from dataclasses import dataclass, field

from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.result import Result
from scanner.store.requests import Outcome


@dataclass
class Tally:
    examined: int = 0
    enqueued: int = 0
    covered: int = 0
    undelivered: int = 0
    skipped: int = 0
    not_compared: dict[str, int] = field(default_factory=dict)  # rows with a NULL key, by source
    written: int = 0
    settling: int = 0
    changing: list[str] = field(default_factory=list)  # the keys of a few of those
    held: int = 0  # findings that have settled, and wait for the fuse or for another entry
    restless: int = 0  # those of them that have been wrong at look after look
    relayed: int = 0
    unrelayed: int = 0
    relay_error: str | None = None
    verdicts: tuple[int, int] | None = None  # healed and unhealed, if they were waited for
    unverified: list[str] = field(default_factory=list)  # sources that cannot be
    reported: dict[str, int] = field(default_factory=dict)  # owners, by source
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        unhealed = self.verdicts and self.verdicts[1]
        left = (
            self.undelivered
            or self.unrelayed
            or self.skipped
            or self.reported
            or self.restless
            or self.held
        )
        return not (left or self.problems or unhealed)

    def add(self, result: Result) -> None:
        self.enqueued += result.count(Outcome.ENQUEUED)
        self.covered += result.count(Outcome.COVERED)
        self.undelivered += result.count(Outcome.BUSY, Outcome.FAILED)
        if isinstance(result, FindingsResult) and result.handled:
            done = result.handled
            self.written += len(done.written)
            if done.reported:
                self.reported[done.source] = self.reported.get(done.source, 0) + len(done.reported)
