"""Taking a source through one read-only sweep."""

from collections.abc import AsyncGenerator, Sequence

from scanner.lanes.audit import AuditLane
from scanner.lanes.lane import Status
from scanner.plan.binding import Binding
from scanner.runner.runner import Runner, ShowProgress, Tally
from scanner.store.cursors import Cursor


async def audit_source(
    runner: Runner, binding: Binding, source: str, tally: Tally, show: ShowProgress
) -> AsyncGenerator[Sequence[tuple[str, str | None]], None]:
    """Gives each page's findings as it is read, outside any transaction."""
    lane = AuditLane(runner.db, binding, cursor=Cursor(source))
    while not lane.cursor.sweep:
        result = await runner.insist(lane)
        if result.status is Status.FAILED:
            tally.problems.append(f"failed: {result.error}")
            return
        tally.examined += result.examined
        tally.skipped += result.skipped is not None
        expected = tally.examined if lane.cursor.sweep else lane.cursor.sweep_expected
        show(f"{binding.name}/{source}", tally.examined, expected)
        yield result.findings
