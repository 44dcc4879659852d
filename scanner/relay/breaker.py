"""Telling an endpoint that is down from jobs that it refuses. Nothing here reads a clock."""

from dataclasses import dataclass

from scanner.relay.sender import Refusal

_DOWN, _REFUSING = 5, 100  # failures in a row: of any job, and of jobs on their first attempt
_LONGEST_GAP = 30.0


@dataclass
class Breaker:
    """While it is open, one job at a time probes the endpoint, at doubling gaps."""

    quiet_until: float = 0.0
    gone: str | None = None  # the endpoint wants no more. Kept only until that is stored as a pause
    _unreached: int = 0
    _refused: int = 0
    _gap: float = 0.0

    @property
    def open(self) -> bool:
        return self._gap > 0

    def observe(self, refusal: Refusal | None, first_attempt: bool, now: float) -> None:
        if refusal is None:
            self._unreached = self._refused = 0
            self._gap = 0
            return
        if refusal.gone:
            self.gone = refusal.error
            return
        self._unreached = self._unreached + 1 if refusal.down else 0
        self._refused += first_attempt
        asked = refusal.wait if refusal.down and refusal.wait else 0
        # Jobs that were in flight together fail together, and count as one probe.
        if self._unreached >= _DOWN or self._refused >= _REFUSING:
            if now >= self.quiet_until:
                self._gap = min(max(2 * self._gap, 1), _LONGEST_GAP)
                asked = max(asked, self._gap)
        else:
            self._gap = 0
        self.quiet_until = max(self.quiet_until, now + asked)
