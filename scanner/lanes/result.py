"""What a page gives back: how it ended, and what the pace, the log and the metrics read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from scanner.profile.schemas import state_name
from scanner.store.page import Status
from scanner.store.requests import DeliveredSet, Delivery, Outcome

Remark = tuple[Literal["info", "warning", "error"], str, dict[str, object]]


class Mishap(Enum):
    """A failure that the database holds no backoff for, since its page was rolled back."""

    ERROR = auto()
    PASSING = auto()  # a conflict or a lost connection, which is no fault of the page's


class Effort(NamedTuple):
    """What the pace needs to know, beyond a page's size and time."""

    narrowed: bool = False  # it was made smaller to find a fault, so says nothing about speed
    walked: int | None = None  # what to steer the size by, if not the number examined
    locking: float | None = None  # the seconds in which it held rows' locks, if the rest only read
    locked: int = 0  # how many rows those were
    fixed: int = 0  # the rows that it had to read, whatever its size
    ahead: float = 0  # the seconds that its check took, if that ran beside earlier pages


class Ran(NamedTuple):
    """Which lane ran a page, and for how long."""

    profile: str = ""
    schema: str | None = None
    kind: str = ""
    seconds: float = 0.0

    @property
    def state_name(self) -> str:
        return state_name(self.profile, self.schema)


@dataclass(frozen=True)
class Result:
    """Each lane adds what is its own, in a subclass."""

    status: Status = Status.OK
    size: int = 0
    examined: int = 0
    deliveries: list[Delivery] = field(default_factory=list)
    error: str | None = None
    mishap: Mishap | None = None
    drained: bool = False  # it left no work, so the next page can wait for the next tick
    source: str | None = None
    effort: Effort = field(default_factory=Effort)
    ran: Ran = field(default_factory=Ran)
    together: DeliveredSet | None = field(default=None, kw_only=True)  # beside `deliveries`

    @property
    def progressed(self) -> bool:
        """Whether it got anywhere. If not, the same page again would do no better."""
        return self.examined > 0

    @property
    def ok(self) -> bool:
        return self.error is None and all(d.delivered for d in self.deliveries)

    @property
    def trouble(self) -> str | None:
        """Why a command cannot go on, if it cannot."""
        if self.status is Status.FAILED:
            return f"failed: {self.error}"
        if self.status is not Status.PAUSED:
            return None
        return f"is paused ({self.error})" if self.error else "is paused"

    @property
    def about(self) -> str | None:
        """The source to name in the log."""
        return self.source

    @property
    def warnings(self) -> list[str]:
        return []

    @cached_property
    def requests(self) -> Counter[tuple[str, Outcome]]:
        """How many it had, by their reason and outcome."""
        kinds = Counter((delivery.request.reason, delivery.outcome) for delivery in self.deliveries)
        if self.together:
            kinds[self.together.reason, Outcome.ENQUEUED] += len(self.together.owners)
        return kinds

    def count(self, *outcomes: Outcome) -> int:
        return sum(count for (_, outcome), count in self.requests.items() if outcome in outcomes)

    def counts(self) -> dict[str, object]:
        """What `once` prints about the page, beside the counts that all pages have."""
        return {"error": self.error} if self.error else {}

    def remarks(self) -> Iterator[Remark]:
        """What to log about the page, beside its deliveries."""
        if self.error:
            yield "error", "page failed", {"error": self.error, "shrinking": self.effort.narrowed}
        for warning in self.warnings:
            yield "warning", "needs attention", {"detail": warning}
