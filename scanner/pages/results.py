"""The values that pages pass around and hand back."""

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    SOURCE = "source"
    RETRY = "retry"
    CATALOG = "catalog"
    ROLLOVER = "rollover"


class Status(StrEnum):
    OK = "ok"
    IDLE = "idle"  # nothing to do
    YIELDED = "yielded"  # another scanner was delivering
    PAUSED = "paused"
    FAILED = "failed"


class Outcome(StrEnum):
    ENQUEUED = "enqueued"
    COVERED = "covered"  # by an unstarted job, or by the same request made before
    BUSY = "busy"
    FAILED = "failed"


_SETTLED = (Outcome.ENQUEUED, Outcome.COVERED)


# A page makes and looks up thousands of these, and frozen, compared ones cost several times more.
@dataclass(slots=True, eq=False)
class Request:
    owner: str
    reason: str
    key: str
    metadata: str = "{}"  # JSON
    alone: bool = False  # may be slow, so is tried apart from the others
    present: bool = False  # its owner has just been read from the owners table


@dataclass(slots=True)
class Delivery:
    request: Request
    outcome: Outcome
    error: str | None = None
    alone: bool = False  # how to try it next time
    hopeless: bool = False  # the owner is gone, and its repair can never work
    job_id: str | None = None
    target_version: int | None = None

    @property
    def settled(self) -> bool:
        return self.outcome in _SETTLED


@dataclass
class PageResult:
    profile: str
    kind: Kind
    status: Status = Status.OK
    source: str | None = None
    size: int = 0
    examined: int = 0
    deliveries: list[Delivery] = field(default_factory=list)
    error: str | None = None
    unrecorded: bool = False  # it failed, and the database holds no backoff for that
    narrowed: bool = False  # it was part of the search for a row that fails the check
    skipped: str | None = None  # the key of the row that it stepped over
    finished_sweep: bool = False
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return self.error is None and all(d.settled for d in self.deliveries)

    def count(self, *outcomes: Outcome) -> int:
        return sum(delivery.outcome in outcomes for delivery in self.deliveries)

    def fail(self, error: str) -> None:
        """The page's work was rolled back, so none of it counts."""
        self.status, self.error = Status.FAILED, error
        self.examined, self.deliveries, self.finished_sweep, self.skipped = 0, [], False, None
