"""Judging repairs: an owner has healed once the check no longer finds it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from scanner.check.findings import Check, Window
from scanner.db.failures import RECOVERABLE
from scanner.findings.life import Policy, Seen, State, move
from scanner.store import journal, marks
from scanner.store.page import Page
from scanner.store.rechecks import Heading, Recheck
from scanner.store.requests import Delivery

_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=1), timedelta(seconds=30)


@dataclass(frozen=True)
class Verdicts:
    healed: list[float] = field(default_factory=list)  # the seconds that each took
    unhealed: list[str] = field(default_factory=list)
    pending: dict[str, Recheck] = field(default_factory=dict)  # each owner's next look


async def judge(
    page: Page,
    check: Check,
    heading: Heading,
    batch: Sequence[Recheck],
    clean: Collection[str],
    found: Collection[str],
) -> Verdicts:
    """`clean` and `found` are owners. Of one that is in neither, nothing is known."""
    verifying = [recheck for recheck in batch if recheck.verify_until]
    healed = {recheck.subject for recheck in verifying if recheck.subject in clean}
    if healed and heading.origin and heading.walk == check.identity:
        healed -= await _found_again(page, check, Window.parse(heading.origin), healed)
    verdicts = Verdicts()
    for recheck in verifying:
        assert recheck.verify_until and recheck.found_at
        seen = Seen.TIME_UP if page.now >= recheck.verify_until else Seen.DRIFT
        step = move(State.VERIFYING, Seen.NOTHING if recheck.subject in healed else seen, Policy())
        if step.state is State.HEALED:
            verdicts.healed.append(page.seconds_since(recheck.found_at))
        elif step.state is State.UNHEALED:
            verdicts.unhealed.append(recheck.subject)
        else:
            # Among several owners' rows, a neighbour's may have given its finding.
            by_its_own = recheck.subject in found and len(batch) == 1
            verdicts.pending[recheck.subject] = _next_look(page, recheck, by_its_own)
    journal.judge(page, heading.source, healed, verdicts.unhealed)
    marks.judge(page, heading.source, healed, verdicts.unhealed)
    return verdicts


def healed_at_once(page: Page, source: str, deliveries: Sequence[Delivery]) -> list[float]:
    """Clear the marks of those that their first look saw healed. Gives the seconds each took."""
    healed = [delivery.request for delivery in deliveries if delivery.healed]
    marks.judge(page, source, [request.owner for request in healed], ())
    return [page.seconds_since(request.touched_at or page.now) for request in healed]


def _next_look(page: Page, recheck: Recheck, by_its_own: bool) -> Recheck:
    assert recheck.verify_until and recheck.created_at
    # Waiting as long again as it has waited doubles the gap each time.
    wait = min(max(page.now - recheck.created_at, _SHORTEST_WAIT), _LONGEST_WAIT)
    return Recheck(
        recheck.subject,
        State.VERIFYING,
        created_at=recheck.created_at,
        due_at=min(page.now + wait, recheck.verify_until),
        found_at=recheck.found_at,
        verify_until=recheck.verify_until,
        # Found among its own rows, it needs no other proof that those are the right ones.
        origin=None if by_its_own else recheck.origin,
    )


async def _found_again(page: Page, check: Check, window: Window, owners: set[str]) -> set[str]:
    """A check that returns the wrong id finds nothing among that id's own rows, mended or not."""
    with suppress(*RECOVERABLE):
        async with page.tx.savepoint():
            return await window.owners_found(page.tx, check)
    return owners
