"""How large the next page is, and when it may start. Nothing here reads a clock."""

from dataclasses import dataclass

from scanner.pages.calls import MOST_DUE, MOST_RETRIES, MOST_ROWS
from scanner.pages.results import Kind


@dataclass
class FixedPace:
    """One page of each kind per interval, at the sizes of `scanner once`."""

    page_size: int
    rollover_limit: int

    def size(self, profile: str, kind: Kind, source: str | None = None) -> int:
        if kind is Kind.ROLLOVER:
            return min(self.rollover_limit, MOST_DUE)
        return min(self.page_size, MOST_RETRIES if kind is Kind.RETRY else MOST_ROWS)
