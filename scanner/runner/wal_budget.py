"""Keeping the server's WAL to an average rate. Nothing here reads a clock."""

from dataclasses import dataclass

_ALLOWED = 1.0  # seconds' worth that may be owed with no hold
_MOST_FROM_OTHERS = 30.0  # seconds' worth


@dataclass
class WalBudget:
    """WAL beyond the rate is a debt, which time pays off. A quiet spell earns no credit.

    What is written during a hold is not ours, and adds to the debt only up to a bound. Otherwise
    one large index build would hold pages for hours after it had ended.
    """

    rate: float  # bytes a second
    position: int
    at: float
    _debt: float = _ALLOWED  # in seconds. It starts full, so the first interval is judged alone

    @property
    def overdrawn(self) -> bool:
        return self._debt > _ALLOWED

    def observe(self, position: int, at: float) -> None:
        written = max(position - self.position, 0)  # a failover can move it back
        debt = max(self._debt + written / self.rate - (at - self.at), 0)
        if self.overdrawn:
            debt = min(debt, max(self._debt, _MOST_FROM_OTHERS))
        self._debt, self.position, self.at = debt, position, at
