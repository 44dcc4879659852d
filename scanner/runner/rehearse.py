"""Rehearsing a source's repair on its first few findings."""

from collections import Counter
from dataclasses import dataclass, field

from scanner.delivery.deliver import MOST_OWNERS
from scanner.delivery.rehearsal import Written
from scanner.lanes.audit import AuditLane
from scanner.lanes.rehearsal import RehearsalLane
from scanner.plan.binding import Binding
from scanner.runner.runner import Runner, ShowProgress
from scanner.store.cursors import Cursor
from scanner.store.page import Status
from scanner.store.requests import Delivery


@dataclass
class Rehearsal:
    examined: int = 0
    tried: dict[str, Delivery] = field(default_factory=dict)  # by owner
    broken: set[str] = field(default_factory=set)  # those that the check still found
    written: Written = field(default_factory=Counter)
    written_for_nobody: Written = field(default_factory=Counter)
    sequences: frozenset[str] = frozenset()  # those that moved. After an error there may be more
    error: str | None = None


async def rehearse(
    runner: Runner, binding: Binding, name: str, limit: int, show: ShowProgress
) -> Rehearsal:
    """A repair that writes for nobody is tried no further, since it may lock a whole table."""
    db, profile, source = runner.db, binding.profile, binding.profile.source(name)
    empty = await runner.insist(RehearsalLane(db, binding, source=source))
    done = Rehearsal(written_for_nobody=empty.written, sequences=empty.sequences, error=empty.error)
    audit = AuditLane(db, binding, cursor=Cursor(name))
    while not (done.error or empty.written or audit.finished or len(done.tried) >= limit):
        page = await runner.insist(audit)
        if page.status is Status.FAILED:
            done.error = page.error
        done.examined += page.examined
        show(f"{binding.name}/{name}", done.examined, audit.cursor.sweep_expected)
        findings = {
            finding.owner: finding
            for finding in page.findings
            if finding.owner not in (None, *done.tried)
            and profile.action_for(source, finding.kind, finding.guarded) == "request"
        }
        if chosen := list(findings.values())[: min(limit - len(done.tried), MOST_OWNERS)]:
            lane = RehearsalLane(db, binding, source=source, findings=chosen, window=page.window)
            result = await runner.insist(lane)
            done.tried |= {delivery.request.owner: delivery for delivery in result.tried}
            done.broken |= result.broken & {finding.owner for finding in chosen}
            done.written += result.written
            done.sequences |= result.sequences
            done.error = result.error
    return done
