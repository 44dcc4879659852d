"""How large the next page is, and how long to rest. Nothing here reads a clock."""

import math
from dataclasses import dataclass, field

from scanner.lanes.result import Result
from scanner.profile.schemas import split_name
from scanner.store.page import Status

_GROWTH, _GROWTH_OF_READS = 1.5, 4
_LARGEST = 100_000
_AIM = 0.9  # of the target, so that most pages stay under it
_MEMORY = 0.5  # the weight of the past, when rows have become cheaper
_STRETCH, _LONGEST_READ = 5, 0.25  # times the target, and seconds, for a long read
# The share of the target for which a daemon's page may lock many rows. With few, the time is
# mostly round trips, which a smaller page would not save.
_LOCKING_SHARE, _MANY_ROWS = 1 / 3, 100
_WORTH_IT = 2.5  # times its fixed cost, for a page that can never meet the target
_PROBE_EVERY = 32  # pages
# A recheck page is often nearly all fixed cost, which smaller pages would only multiply.
_FEWEST_RECHECKS = 50
# A tenant starts at the size that the last one reached, up to this. Its rows may be dearer.
_MOST_INHERITED = 2000


@dataclass
class Sizer:
    """Steers one kind of page towards a duration.

    If a page of one row misses the target (a distant database, or a check that hashes a whole
    table), shrinking would only multiply that fixed cost. So the aim becomes a small multiple of
    it, and now and then a page of one row measures it again.

    A check may also know how many rows any page of it has to read. Its pages then examine at
    least half as many, whatever the target, so that a sweep reads them only a few times.
    """

    target: float
    _size: float
    least: int = 1  # it stays this large, unless a page takes several times the target
    _row_cost: float = 0.0
    _fixed_cost: float = 0.0
    _since_probe: int = 0
    _floor: int = 0
    _highest_floor: float = math.inf

    @property
    def size(self) -> int:
        return max(self._floor, 1 if self._probing else int(min(self._size, _LARGEST)))

    @property
    def _probing(self) -> bool:
        return self._since_probe >= _PROBE_EVERY

    def reads_anyway(self, rows: int) -> None:
        self._floor = int(min(rows // 2, self._highest_floor))

    def failed_slowly(self, size: int) -> None:
        """It may have run into the statement timeout, so the floor stays below this size."""
        if self._floor:
            self._floor = self._highest_floor = min(size, self._floor) // 2

    def observe(self, size: int, examined: int, seconds: float, growth: float = _GROWTH) -> None:
        """A page that had room for `size` rows took this long over `examined` of them."""
        aim = self.target * _AIM
        if size == 1:
            probed, self._since_probe = self._probing, 0
            self._fixed_cost = seconds if seconds * _GROWTH**2 > aim else 0.0
            if probed:
                return
        elif self._fixed_cost:
            self._fixed_cost = min(self._fixed_cost, seconds)
            self._since_probe += 1
        aim = max(aim, self._fixed_cost * _WORTH_IT)

        tolerable = seconds <= aim * _STRETCH
        if examined < size and (seconds <= aim or (tolerable and examined < self.least)):
            return  # there was too little work to tell how much would fit
        cost = max(seconds, 1e-6) / max(examined, 1)
        # Dearer rows count at once, and cheaper ones slowly, so one lucky page does not overshoot.
        memory = _MEMORY if seconds >= aim / 2 else 0
        self._row_cost = memory * self._row_cost + (1 - memory) * cost
        # The fraction is kept, or a page of one row could never grow.
        current = self._size if int(self._size) == size else size
        fitting = min(current * growth, aim / max(cost, self._row_cost), _LARGEST)
        self._size = max(self.least if tolerable else 1.0, fitting)


@dataclass
class Pace:
    """A size of its own for each kind of page and each source. Those that start at 0 stay there."""

    page_size: int
    rollover_limit: int
    target: float | None  # None is the fixed pace, under which sizes never change
    long_reads: bool = False  # a page may take longer, as long as it locks for no longer
    _sizers: dict[tuple[str, str, str | None], Sizer] = field(default_factory=dict)
    _latest: dict[tuple[str, str, str | None], Sizer] = field(default_factory=dict)

    def size(self, profile: str, kind: str, source: str | None = None) -> int:
        return self._sizer(profile, kind, source).size

    def observe(self, result: Result) -> None:
        if self.target is None:
            return
        sizer = self._sizer(result.ran.state_name, result.ran.kind, result.source)
        rows = result.effort.walked or result.examined
        if result.status is Status.OK and rows and not result.effort.narrowed:
            seconds, growth = max(result.ran.seconds, result.effort.ahead), _GROWTH
            if self.long_reads and result.effort.locking is not None:
                stretch = max(1.0, min(_STRETCH, _LONGEST_READ / self.target))
                seconds = max(result.effort.locking, seconds / stretch)
                growth = _GROWTH_OF_READS
            elif result.effort.locking and result.effort.locked >= _MANY_ROWS:
                seconds = max(seconds, result.effort.locking / _LOCKING_SHARE)
            if result.effort.ahead:  # a new size takes effect only some pages later
                growth *= 2 * max(1, sizer.size / result.size)
            sizer.observe(result.size, rows, seconds, growth)
            sizer.reads_anyway(result.effort.fixed)
            self._latest[result.ran.profile, result.ran.kind, result.source] = sizer
        elif (
            result.status is Status.FAILED and result.size > 1 and result.ran.seconds > self.target
        ):
            sizer.observe(result.size, result.size, result.ran.seconds)
            sizer.failed_slowly(result.size)

    def _sizer(self, profile: str, kind: str, source: str | None) -> Sizer:
        first = self.rollover_limit if kind == "rollover" else self.page_size
        least = max(min(first, _FEWEST_RECHECKS), 1) if kind in ("recheck", "inbox") else 1
        if other := self._latest.get((split_name(profile)[0], kind, source)):
            first = max(first, min(other.size, _MOST_INHERITED))
        sizer = Sizer(self.target or 0, first, least)
        return self._sizers.setdefault((profile, kind, source), sizer)


@dataclass
class DutyCycle:
    """Keeps the time spent in transactions to a share of all time. Idleness earns no credit."""

    share: float
    _paid_for: float = 0.0

    def rest(self, busy: float, idle: float = 0.0) -> float:
        """`busy` is all time in transactions so far; `idle`, the time since the last rest."""
        owed, self._paid_for = busy - self._paid_for, busy
        return max(0.0, owed * (1 / self.share - 1) - idle)
