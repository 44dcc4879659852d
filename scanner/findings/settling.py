"""Filing the findings that have to settle, and learning how long that should take.

A look at the end of the wait cannot tell whether a finding cleared at once or only just in time. So
a few of each page's findings also get looks at a quarter and at half of the wait.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from scanner.findings.blaming import suspects_of
from scanner.findings.life import FOUND_BEFORE, Do, Policy, Seen, State, move
from scanner.findings.sighting import Look, Sighting
from scanner.store import causes, rechecks, waits
from scanner.store.page import Page
from scanner.store.rechecks import Recheck

_LOOKED_AT_EARLY = 20  # findings of one page
_EARLY_LOOKS = (1 / 4, 1 / 2)  # of the wait


async def settle(
    page: Page, look: Look, moved: Sequence[tuple[Sighting, State]], wait: timedelta
) -> None:
    """Of an owner's rows, only one carries its suspects, so that they are blamed once."""
    now = page.clock()  # a page that has stalled looked long after it began
    first_seen = [sighting for sighting, _ in moved if sighting.behind.state not in FOUND_BEFORE]
    filed, suspects = [], await suspects_of(page, look.source, first_seen)
    for n, (sighting, state) in enumerate(moved):
        recheck, behind = sighting.filed_as(state, now), sighting.behind
        if behind.state in FOUND_BEFORE:
            recheck = recheck._replace(looks=behind.looks + 1)
        elif its := suspects.pop(sighting.owner, None):
            recheck = recheck._replace(suspects=causes.pack(its))
        early = look.source.learns and n < _LOOKED_AT_EARLY and state is State.SETTLING
        filed.append(recheck._replace(due_at=_next_look(recheck, now, wait, early)))
    rechecks.file(page, look.heading, filed)


def _next_look(recheck: Recheck, now: datetime, wait: timedelta, early: bool) -> datetime:
    assert recheck.seen_at is not None
    moments = [recheck.seen_at + wait * share for share in (_EARLY_LOOKS if early else ())]
    return next((moment for moment in moments if moment > now), recheck.seen_at + wait)


async def learn_from(page: Page, look: Look, cleared: Collection[Recheck]) -> None:
    """These were looked at and not found. Each took longer to clear than it was seen to last."""
    lasted = [
        (recheck.looked_at - recheck.seen_at, page.now - recheck.seen_at)
        for recheck in (cleared if look.source.learns else ())
        if move(recheck.state, Seen.NOTHING, Policy()).do is Do.LEARN
        and recheck.looked_at
        and recheck.seen_at
        and recheck.looked_at > recheck.seen_at
    ]
    if not lasted:
        return
    wait = timedelta(seconds=await waits.wait_of(page.tx, page.binding.name, look.source))
    # A look that is overdue, as after a pause, may come long after whatever cleared the finding.
    took = [
        min(at_most, 2 * at_least)
        for at_least, at_most in lasted
        if at_least >= wait / waits.TIMES and at_most <= 2 * wait
    ]
    if took:
        waits.learn(page, look.source.name, max(took).total_seconds())
