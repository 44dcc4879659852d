"""What the daemon knows about itself. HTTP answers from this, and never from the database."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from scanner.observe.status import Snapshot


@dataclass
class State:
    database_up: bool = False
    problem: str | None = "starting"  # why no work can be done
    unsaved_pause: bool = False  # asked for by signal, and not yet in the database
    snapshot: Snapshot = field(default_factory=Snapshot)
    read_at: float = field(default_factory=time.monotonic)
    dropped_log_lines: Callable[[], int] = lambda: 0
    unlisted: dict[str, str] = field(default_factory=dict)  # why a profile's tenants are unknown
    _beats: dict[str, float] = field(default_factory=dict)

    @property
    def ready(self) -> bool:
        return self.problem is None

    @property
    def snapshot_age(self) -> float:
        return time.monotonic() - self.read_at

    def beat(self, loop: str, within: float) -> None:
        """A loop promises to be heard from again within this many seconds."""
        self._beats[loop] = time.monotonic() + within

    def wedged(self) -> list[str]:
        return [loop for loop, due in self._beats.items() if time.monotonic() > due]
