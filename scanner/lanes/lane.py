"""What every kind of page has in common: is there work, and running one page."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ClassVar, Generic, TypeVar, cast

from scanner.db.database import Database
from scanner.db.failures import RECORDED, Cancelled, ConnectionLost, describe, state_class
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.lanes.result import Mishap, Ran, Result
from scanner.plan.binding import Binding
from scanner.plan.lookups import Stale
from scanner.profile.model import Profile
from scanner.profile.sources import Source
from scanner.settings import Settings
from scanner.store.due_work import END_OF_TIME, Asking
from scanner.store.page import Status, Stop

# The size that the pace allows a source's page, or, given None, a page that has no source.
Sizes = Callable[[str | None], int]
ENDINGS = (Stop, *RECORDED, Cancelled, ConnectionLost)


R = TypeVar("R", bound=Result)


@dataclass(eq=False)
class Lane(ABC, Generic[R]):
    """One kind of page, for one profile."""

    db: Database
    binding: Binding
    auto: bool = False  # its pages follow one another for as long as there is work
    eager: bool = False  # someone is waiting, so rests and backoffs do not count
    settings: Settings = field(default_factory=Settings.model_construct)
    only: str | None = None  # work for this one source
    left_out: Collection[str | None] = ()  # and for none of these
    due_by: datetime | None = None  # take only the work that was due by then
    # What another definition began before then is taken over at once. The rest is left to it.
    preempts_before: datetime | None = END_OF_TIME

    kind: ClassVar[str]
    result: ClassVar[type[Result]]
    # Is there work? One boolean, from the control tables: see store/due_work.py. A wrong yes does
    # no harm. A lane that needs more than these tables to tell overrides `question`.
    due: ClassVar[Sql | None] = None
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

    @property
    def sources(self) -> list[Source]:
        chosen = (source for source in self.binding.sources if self.only in (None, source.name))
        return [source for source in chosen if source.name not in self.left_out]

    def asking(self, sources: Sequence[Source] | None = None) -> Asking:
        """The values for its question, about all its sources or about these."""
        sources = self.sources if sources is None else sources
        rests = self.auto and not self.eager
        return Asking(
            [source.name for source in sources],
            [source.every if rests else 0 for source in sources],
            [self.binding.profile.definitions[source.name] for source in sources],
            self.eager,
            self.due_by,
            self.preempts_before,
        )

    async def question(self, tx: Transaction) -> Sql | bool:
        """Is there work? All lanes' questions go as one statement."""
        return self.asking().into(self.due) if self.due else True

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
            self.binding.lookups.forget()
        return replace(result, ran=self.ran(time.monotonic() - began))

    def ran(self, seconds: float) -> Ran:
        return Ran(self.binding.profile.name, self.binding.schema, self.kind, seconds)

    def ended(self, error: Exception, size: int, source: str | None = None) -> R:
        """The result of a page that was rolled back."""
        result = cast(R, self.result(source=source))
        if isinstance(error, Stop):
            return replace(result, status=error.status)
        passing = isinstance(error, ConnectionLost) or state_class(error) == "40"
        mishap = Mishap.PASSING if passing else Mishap.ERROR
        return replace(
            result, status=Status.FAILED, size=size, error=describe(error), mishap=mishap
        )
