"""What a rollout applies, where, and how long it took."""

from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Literal

MIGRATIONS = "supabase/migrations"


@dataclass(frozen=True)
class Release:
    """A manifest that has been checked against the repository."""

    root: Path
    head: str
    added: list[str]  # the manifest's file names, in order
    files: dict[str, bytes] = field(repr=False)  # every migration at `head`, in order


@dataclass(frozen=True)
class Target:
    kind: Literal["linked", "supabase-sandbox", "local-postgres"]
    host: str = field(repr=False)
    port: int
    user: str = field(repr=False)
    password: str = field(repr=False)
    sslmode: str
    database: str = "postgres"
    container: dict[str, object] | None = None  # its image and limits


@dataclass(frozen=True)
class Push:
    """One push of the CLI. Times are from the monotonic clock."""

    name: str
    files: list[str]
    start: float
    end: float

    def file_seconds(self, seen: dict[str, float]) -> dict[str, float]:
        """The files that reached the ledger. The first also bears the CLI's time to start."""
        seconds, previous = {}, self.start
        for file in self.files:
            version = "".join(takewhile(str.isdigit, file))
            if version in seen:
                # The last row is often noticed only after the push has ended.
                done = max(previous, min(seen[version], self.end))
                seconds[file], previous = round(done - previous, 3), done
        return seconds
