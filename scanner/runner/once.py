"""`scanner once`: a page of each lane on one schedule. One failing does not stop the others."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from scanner.db.replica import HOLD
from scanner.lanes.lane import Lane
from scanner.lanes.result import Result
from scanner.runner.runner import Runner
from scanner.store.page import Status
from scanner.store.requests import Outcome


async def run_once(
    runner: Runner, lanes: Sequence[Lane[Any]], now: datetime | None = None, held: bool = False
) -> dict[str, Any]:
    """Gives the first lane's counts, with each other lane's under its kind."""
    results: list[Result] = []
    unsure = [lane for lane in lanes if lane.asks_first]
    idle: list[Lane[Any]] = []
    for lane in lanes:
        # One question for several costs no more than the empty page of one.
        if unsure[1:] and lane is unsure[0] and not any(r.status is Status.PAUSED for r in results):
            busy = await runner.with_work(unsure, now)
            idle = [each for each in unsure if each not in busy]
        if lane in idle:
            result = Result(Status.IDLE, ran=lane.ran(0))
        else:
            result = await runner.page_beside_vacuums(lane, now, lambda _: not held)
        noticed = [other for other in lanes if other.notice(result)]
        idle = [each for each in idle if each not in noticed]
        results += [result] if lane.reported else []
    first, *others = results
    report = {
        "ok": all(r.ok for r in results),
        "profile": first.ran.profile,
        "source": first.source,
    }
    report |= _counts(first) | {result.ran.kind: _counts(result) for result in others}
    if any(result.status is Status.PAUSED for result in results):
        report["paused"] = True
    if any(result.status is Status.HELD for result in results):
        report["held"] = [HOLD]
        report |= {"ok": False, "error": runner.refusal} if runner.refusal else {}
    return report


def _counts(result: Result) -> dict[str, Any]:
    return {
        "examined_count": result.examined,
        "enqueued_count": result.count(Outcome.ENQUEUED),
        "failed_count": result.count(Outcome.BUSY, Outcome.FAILED),
        "covered_count": result.count(Outcome.COVERED),
        "busy_count": result.count(Outcome.BUSY),
        "outcome": result.status.value,
        **result.counts(),
    }
