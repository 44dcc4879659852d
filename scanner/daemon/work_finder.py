"""Finding work among many profiles and tenants, at about the cost of asking one of them.

One statement finds the work that the control tables show. For the rest, such as a due table of the
application's, each is asked in its turn.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import Any

from scanner.db.database import Database
from scanner.db.failures import RECORDED, Cancelled
from scanner.db.sql import Sql
from scanner.lanes.lane import Lane
from scanner.plan.binding import Binding
from scanner.store import due_work
from scanner.store.due_work import Group

LanesOf = Callable[[Binding], Iterable[Lane[Any]]]

_ROLLOVER_ROUND = 120.0  # seconds, in which all that have a [rollover] are asked
_UPKEEP_EVERY = 10.0  # seconds between questions about the inboxes' levels
_REST_EACH, _LONGEST_REST = 0.1, 60.0  # seconds, for each binding and in all


class WorkFinder:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._turns: dict[str, tuple[int, float]] = {}  # by schedule: the next, and since when
        self._next_upkeep = 0.0
        self._resting: dict[str, float] = {}

    async def find(
        self, bindings: Collection[Binding], schedules: Set[str], lanes_of: LanesOf
    ) -> list[tuple[str, str]] | None:
        """Names and kinds of page. If it cannot tell, each has to be asked."""
        if upkeep := (now := time.monotonic()) >= self._next_upkeep:
            self._next_upkeep = now + _UPKEEP_EVERY
        alike: dict[tuple[str, bool], list[Binding]] = {}
        for binding in bindings:
            alike.setdefault((binding.profile.name, binding.is_root), []).append(binding)
        groups = []
        questions: dict[str, Sql] = {}  # by the lane's class, since two lanes may share a kind
        kinds: dict[str, str] = {}
        for members in alike.values():
            lanes = [lane for lane in lanes_of(members[0]) if schedules & {*lane.schedules}]
            asked = {type(lane).__name__: lane.due for lane in lanes if lane.due}
            if asked:
                asking = lanes[0].asking()._replace(upkeep=upkeep)
                groups.append(Group([binding.name for binding in members], list(asked), asking))
                questions |= asked
                kinds |= {type(lane).__name__: lane.kind for lane in lanes}
        if not groups:
            return []
        try:
            async with self._db.transaction(read_only=True) as tx:
                found = await due_work.find(tx, questions, groups)
        except (*RECORDED, Cancelled):
            return None  # the page that this breaks will say so
        self._resting = {name: until for name, until in self._resting.items() if until > now}
        return [
            (name, kinds[lane])
            for name, lanes_with_work in found.items()
            for lane in lanes_with_work
            if not (kinds[lane] == "source" and name in self._resting)
        ]

    def found_nothing(self, name: str, among: int) -> None:
        """A sweep that is held, or has no rows to walk, stays due. It must not fill the line."""
        self._resting[name] = time.monotonic() + min(among * _REST_EACH, _LONGEST_REST)

    def whose_turn(self, bindings: Sequence[Binding], schedules: Collection[str]) -> list[Binding]:
        rolling = [b for b in bindings if b.profile.rollover and not b.is_root]
        if "rollover" in schedules and rolling:
            chosen = self._next("rollover", rolling, _ROLLOVER_ROUND)
            if len(rolling) == len(bindings):
                return chosen
            return chosen + self._next("scan", bindings, math.inf)
        return self._next("scan", bindings, math.inf) if "scan" in schedules else []

    def _next(self, schedule: str, bindings: Sequence[Binding], within: float) -> list[Binding]:
        now = time.monotonic()
        start, since = self._turns.get(schedule, (0, now))
        count = min(max(math.ceil(len(bindings) * (now - since) / within), 1), len(bindings))
        self._turns[schedule] = (start + count) % len(bindings), now
        return [bindings[(start + n) % len(bindings)] for n in range(count)]
