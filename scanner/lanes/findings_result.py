"""The result of a page that may have had findings to handle."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

from scanner.findings.handling import Handled
from scanner.lanes.result import Effort, Remark, Result
from scanner.store.page import Status

_LOGGED, _MANY, _FEW = 100, 500, 5


@dataclass(frozen=True)
class FindingsResult(Result):
    handled: Handled | None = None

    @classmethod
    def of_look(cls, handled: Handled, size: int, examined: int) -> Self:
        if handled.error:
            return cls(Status.FAILED, size, error=handled.error)
        if handled.blown:
            return cls(Status.PAUSED, size, examined, error=handled.blown, handled=handled)
        effort = Effort(fixed=handled.fixed)
        return cls(Status.OK, size, examined, handled.deliveries, effort=effort, handled=handled)

    @property
    def about(self) -> str | None:
        return self.source or (self.handled.source if self.handled else None)

    def counts(self) -> dict[str, object]:
        done = self.handled or Handled("")
        counts = {
            "written_count": len(done.written),
            "reported_count": len(done.reported),
            "settling_count": done.settling,
            "unhealed_count": len(done.unhealed),
        }
        return super().counts() | {name: count for name, count in counts.items() if count}

    def remarks(self) -> Iterator[Remark]:
        if self.error and self.status is Status.PAUSED:
            yield "error", "source paused itself", {"reason": self.error}
        else:
            yield from super().remarks()
        if (done := self.handled) and (keys := done.restless):
            yield "warning", "never still", {"count": len(keys), "keys": keys[:_LOGGED]}
        if done and done.written:
            # The journal has them all, and a fill's would bury the rest of the log.
            keys = list(islice(done.written, _LOGGED if len(done.written) <= _MANY else _FEW))
            yield "info", "written", {"rows": len(done.written), "keys": keys}
        if done and (owners := done.reported):
            yield "warning", "drift reported", {"count": len(owners), "owners": owners[:_LOGGED]}
        if done and (owners := done.unhealed):
            yield "error", "repair did not heal", {"count": len(owners), "owners": owners[:_LOGGED]}
