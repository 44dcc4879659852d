"""What every kind of page has in common: is there work, run one page, and its result."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Generic, Literal, TypeVar, cast

from scanner.db.database import Database
from scanner.db.failures import RECORDED, Cancelled, ConnectionLost, describe, state_class
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding, Stale
from scanner.profile.model import Profile
from scanner.profile.schemas import state_name
from scanner.settings import Settings
from scanner.store.page import Stop
from scanner.store.requests import Delivery, Outcome

# The size that the pace allows a source's page, or, given None, a page that has no source.
Sizes = Callable[[str | None], int]
Remark = tuple[Literal["info", "warning", "error"], str, dict[str, object]]
ENDINGS = (Stop, *RECORDED, Cancelled, ConnectionLost)


class Status(StrEnum):
    OK = "ok"
    IDLE = "idle"  # nothing to do
    YIELDED = "yielded"  # another scanner has what the page needs
    PAUSED = "paused"
    HELD = "held"  # it waits for the replica
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    """What the pace, the log and the metrics read. Each lane adds what is its own."""

    status: Status = Status.OK
    size: int = 0
    examined: int = 0
    deliveries: list[Delivery] = field(default_factory=list)
    error: str | None = None
    unrecorded: bool = False  # it failed, and the database holds no backoff for that
    passing: bool = False  # it met a conflict or lost its connection, which is no fault of its own
    narrowed: bool = False  # it was made smaller to find a fault, so says nothing about speed
    walked: int | None = None  # what to steer the size by, if not the number examined
    locking: float | None = None  # the seconds in which it held rows' locks, if the rest only read
    locked: int = 0  # how many rows those were
    drained: bool = False  # it left no work, so the next page can wait for the next tick
    source: str | None = None
    profile: str = ""
    schema: str | None = None
    kind: str = ""
    seconds: float = 0.0

    @property
    def state_name(self) -> str:
        return state_name(self.profile, self.schema)

    @property
    def ok(self) -> bool:
        return self.error is None and all(d.settled for d in self.deliveries)

    @property
    def about(self) -> str | None:
        """The source to name in the log."""
        return self.source

    @property
    def warnings(self) -> list[str]:
        return []

    def count(self, *outcomes: Outcome) -> int:
        return sum(delivery.outcome in outcomes for delivery in self.deliveries)

    def counts(self) -> dict[str, object]:
        """What `once` prints about the page, beside the counts that all pages have."""
        return {"error": self.error} if self.error else {}

    def remarks(self) -> Iterator[Remark]:
        """What to log about the page, beside its deliveries."""
        if self.error:
            yield "error", "page failed", {"error": self.error, "shrinking": self.narrowed}
        for warning in self.warnings:
            yield "warning", "needs attention", {"detail": warning}


R = TypeVar("R", bound=Result)


@dataclass(eq=False)
class Lane(ABC, Generic[R]):
    """One kind of page, for one profile."""

    db: Database
    binding: Binding
    auto: bool = False  # its pages follow one another for as long as there is work
    eager: bool = False  # someone is waiting, so rests and backoffs do not count
    settings: Settings = field(default_factory=Settings.model_construct)

    kind: ClassVar[str]
    result: ClassVar[type[Result]]
    fixed_cap: ClassVar[int] = 500  # the largest page under the fixed pace
    reported: ClassVar[bool] = True  # by `once`
    asks_first: ClassVar[bool] = False  # `once` asks whether it has work, as it mostly has none

    @property
    def schedules(self) -> Sequence[str]:
        """The intervals, and the calls of `once`, that run it."""
        return ("scan",)

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        """Whether this profile can ever have work for the lane."""
        return True

    async def question(self, tx: Transaction) -> Sql | bool:
        """Is there work? All lanes' questions go as one statement. A wrong yes does no harm."""
        return True

    def notice(self, result: Result) -> bool:
        """Hear of any page of the profile, and say whether that has given this lane work."""
        return False

    @abstractmethod
    async def work(self, sizes: Sizes, now: datetime | None) -> R:
        """One page. It may end by raising one of ENDINGS."""

    async def page(self, sizes: Sizes, now: datetime | None = None) -> R:
        """Raises only if there is no connection, or the schema is wrong."""
        began = time.monotonic()
        for _ in range(2):
            try:
                result = await self.work(sizes, now)
            except Stale:
                result = self.ended(Stop(Status.YIELDED), 0)
                continue
            except ENDINGS as error:
                result = self.ended(error, sizes(None))
            break
        if result.error:
            self.binding.forget()
        seconds = time.monotonic() - began
        profile, schema = self.binding.profile.name, self.binding.schema
        return replace(result, profile=profile, schema=schema, kind=self.kind, seconds=seconds)

    def ended(self, error: Exception, size: int, source: str | None = None) -> R:
        """The result of a page that was rolled back."""
        result = cast(R, self.result(source=source))
        if isinstance(error, Stop):
            return replace(result, status=Status(error.args[0]))
        passing = isinstance(error, ConnectionLost) or state_class(error) == "40"
        result = replace(result, status=Status.FAILED, size=size, error=describe(error))
        return replace(result, unrecorded=True, passing=passing)
