"""The two calls of `scanner once`. Each is two pages, and one failing does not stop the other."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from scanner.db.database import Database
from scanner.pages.catalog import catalog_page
from scanner.pages.prune import prune_page
from scanner.pages.results import Outcome, PageResult, Status
from scanner.pages.retry import retry_page
from scanner.pages.rollover import rollover_page
from scanner.pages.source import source_page
from scanner.profile.binding import Binding

# The caps of `once` and of the fixed pace.
MOST_ROWS = 500
MOST_RETRIES = 25
MOST_DUE = 25


@dataclass(frozen=True)
class Call:
    first: PageResult
    second: PageResult

    @property
    def ok(self) -> bool:
        return self.first.ok and self.second.ok

    def as_json(self) -> dict[str, Any]:
        report = {"ok": self.ok, "profile": self.first.profile, "source": self.first.source}
        report |= _counts(self.first) | {self.second.kind.value: _counts(self.second)}
        if Status.PAUSED in (self.first.status, self.second.status):
            report["paused"] = True
        return report


async def scan_call(db: Database, binding: Binding, size: int, now: datetime | None = None) -> Call:
    sizes = dict.fromkeys(binding.profile.source_names, min(size, MOST_ROWS))
    call = Call(
        await source_page(db, binding, sizes, now),
        await retry_page(db, binding, min(size, MOST_RETRIES), now),
    )
    if call.first.finished_sweep and (error := (await prune_page(db, binding)).error):
        call.first.warnings.append(f"pruning failed: {error}")
    return call


async def rollover_call(
    db: Database, binding: Binding, limit: int, size: int, now: datetime | None = None
) -> Call:
    return Call(
        await rollover_page(db, binding, min(limit, MOST_DUE), now),
        await catalog_page(db, binding, min(size, MOST_ROWS), now),
    )


def _counts(result: PageResult) -> dict[str, Any]:
    counts: dict[str, Any] = {
        "examined_count": result.examined,
        "enqueued_count": result.count(Outcome.ENQUEUED),
        "failed_count": result.count(Outcome.BUSY, Outcome.FAILED),
        "covered_count": result.count(Outcome.COVERED),
        "busy_count": result.count(Outcome.BUSY),
        "outcome": result.status.value,
    }
    if result.error:
        counts["error"] = result.error
    if result.skipped is not None:
        counts["skipped"] = result.skipped
    return counts
