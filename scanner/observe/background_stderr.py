"""A stderr that never makes the daemon wait, even if nobody reads it."""

import io
import os
import threading
from contextlib import suppress
from queue import Full, Queue

import structlog

_MOST_LINES = 2000
_LAST_WAIT = 1.0  # seconds at exit, for the lines that are left


class BackgroundStderr(io.TextIOBase):
    """A thread does the writing. A line that finds the queue full is dropped, and counted."""

    def __init__(self) -> None:
        self.dropped = self._owned_up_to = 0
        self._lines: Queue[str | None] = Queue(_MOST_LINES)
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        try:
            self._lines.put_nowait(text)
        except Full:
            self.dropped += 1
        return len(text)

    def finish(self) -> None:
        with suppress(Full):
            self._lines.put(None, timeout=_LAST_WAIT)
            self._thread.join(_LAST_WAIT)

    def _copy(self) -> None:
        while (line := self._lines.get()) is not None:
            # Not through sys.stderr, whose lock Python would wait for when it exits.
            data = line.encode(errors="backslashreplace")
            try:
                while data:
                    data = data[os.write(2, data) :]
            except OSError:
                self.dropped += 1
                continue
            if self.dropped > self._owned_up_to and self._lines.empty():
                count, self._owned_up_to = self.dropped - self._owned_up_to, self.dropped
                structlog.get_logger().warning("log lines were dropped", count=count)
