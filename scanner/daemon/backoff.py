"""Backoff for failures that the database could not record, such as a killed connection."""

import time

from scanner.lanes.result import Result

_LONGEST_WAIT = 30.0


class Backoff:
    """Without this, a source whose check is always killed would take every turn."""

    def __init__(self) -> None:
        self._failures: dict[tuple[str, str, str | None], tuple[int, float]] = {}

    def observe(self, result: Result) -> None:
        lane = (result.ran.state_name, result.ran.kind, result.source)
        count, _ = self._failures.pop(lane, (0, 0.0))
        if result.mishap:
            wait = min(2.0 ** min(count, 10) / 2, _LONGEST_WAIT)
            self._failures[lane] = count + 1, time.monotonic() + wait
        else:
            self._failures.pop((result.ran.state_name, result.ran.kind, None), None)

    def over(self, profile: str, kind: str, source: str | None = None) -> bool:
        return self._failures.get((profile, kind, source), (0, 0.0))[1] <= time.monotonic()
