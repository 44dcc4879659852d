"""How long each migration file took, from when its ledger row appeared."""

from dataclasses import dataclass
from itertools import takewhile


@dataclass(frozen=True)
class Phase:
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
