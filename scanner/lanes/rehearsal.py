"""The rehearsal page: try the repair on one window's findings, look again, and keep nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from scanner.check.findings import Finding, Window
from scanner.check.step import check_of
from scanner.delivery.rehearsal import Written, rehearsing, sequences_used
from scanner.delivery.writes import MOST_ROWS
from scanner.findings.sighting import request_for
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.profile.sources import Source
from scanner.store.page import Status
from scanner.store.requests import Delivery


@dataclass(frozen=True)
class RehearsalResult(Result):
    tried: Sequence[Delivery] = ()  # not `deliveries`, which the log would report as made
    broken: frozenset[str] = frozenset()
    written: Written = field(default_factory=Counter)
    sequences: frozenset[str] = frozenset()


@dataclass(eq=False, kw_only=True)
class RehearsalLane(Lane[RehearsalResult]):
    """With no findings, it runs the repair with an empty `request`."""

    source: Source
    findings: Sequence[Finding] = ()  # one for each owner
    window: Window | None = None  # for a hand-written check

    kind, result = "rehearsal", RehearsalResult

    async def work(self, sizes: Sizes, now: datetime | None) -> RehearsalResult:
        key, broken = f"drift:{self.source.name}:rehearsal", set()
        requests = [request_for(self.source, finding, key) for finding in self.findings]
        async with self.db.transaction() as tx:
            check = await check_of(tx, self.binding, self.source)
            async with rehearsing(tx, self.binding, requests) as (tried, written):
                if self.window:
                    broken = await self.window.owners_found(tx, check)
                for owner in [] if self.window else [request.owner for request in requests]:
                    seen = await check.recheck(tx, [owner], False, None, MOST_ROWS)
                    actions = (
                        self.binding.profile.action_for(self.source, f.kind, f.guarded)
                        for f in seen.findings
                    )
                    broken |= {owner} if "request" in actions else set()
            sequences = await sequences_used(tx)
        return RehearsalResult(
            Status.OK, tried=tried, broken=frozenset(broken), written=written, sequences=sequences
        )
