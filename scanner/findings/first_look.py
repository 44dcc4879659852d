"""Judging a repair in place in the page that makes it.

The application's locks are held meanwhile, so the look reads little more than the repair did.
An owner that it does not see healed gets a recheck, and its verdict from `verdicts.py`.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress

from scanner.check.findings import Window
from scanner.check.hand_written import HandWrittenCheck
from scanner.db.failures import RECOVERABLE
from scanner.db.transaction import AS_AT_COMMIT, Transaction
from scanner.delivery.deliver import MOST_OWNERS, FirstLook
from scanner.findings.sighting import Look
from scanner.plan.ranges import is_plain
from scanner.store.page import Page


async def first_look(page: Page, look: Look, owners: Sequence[str]) -> FirstLook | None:
    """Call it before the repair. None if these owners' repair cannot be judged in this page."""
    check, repair, tx = look.check, page.binding.profile.repair, page.tx
    if not (owners and repair and repair.in_place and repair.verify_within):
        return None
    if not (isinstance(check, HandWrittenCheck) and check.owned_by):
        return None
    if not check.key.table.ordered_by([check.owned_by.name]):
        return None  # it would read the whole table

    # A check that returns the wrong id finds nothing among that id's own rows, mended or not. So
    # the look takes in the window too, or is only for those that the same rows gave beforehand.
    owners = owners[:MOST_OWNERS]
    window, judged = look.window, set(owners)
    if window and not (window.size <= 2 * MOST_OWNERS and is_plain(check.key.terms)):
        window, judged = None, await _found(tx, check, owners) or set()

    async def healed(repaired: Collection[str]) -> set[str]:
        asked = judged.intersection(repaired)
        found = await _found(tx, check, owners, window) if asked else None
        return set() if found is None else asked - found

    return FirstLook(look.source.name, healed)


async def _found(
    tx: Transaction, check: HandWrittenCheck, owners: Sequence[str], window: Window | None = None
) -> set[str] | None:
    """None if that is not known. A deferred trigger may yet undo the repair, so those run first."""
    if tx.past_deadline:
        return None
    with suppress(*RECOVERABLE):
        async with tx.savepoint(setup=AS_AT_COMMIT) as savepoint:
            savepoint.keep = False
            seen = await check.examine_owners(tx, owners, window)
        return {str(finding.owner) for finding in seen.findings}
    return None
