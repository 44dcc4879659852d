"""How long to rest. Nothing here reads a clock."""

from dataclasses import dataclass


@dataclass
class DutyCycle:
    """Keeps the time spent in transactions to a share of all time. Idleness earns no credit."""

    share: float
    _paid_for: float = 0.0

    def rest(self, busy: float, idle: float = 0.0) -> float:
        """`busy` is all time in transactions so far; `idle`, the time since the last rest."""
        owed, self._paid_for = busy - self._paid_for, busy
        return max(0.0, owed * (1 / self.share - 1) - idle)
