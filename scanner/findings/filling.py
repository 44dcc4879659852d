"""Writing a stretch in which most rows are wrong, as in a new column, without checking it first.

The write computes each row under its lock anyway, and leaves alone one that is right. If it may
have left anything, the page's check follows, and what that finds is a finding like any other.
"""

from collections import Counter
from typing import NamedTuple, TypeGuard

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check, Examined
from scanner.db.failures import RECOVERABLE
from scanner.delivery.writes import write_window
from scanner.findings.handling import Handled
from scanner.findings.writing import doubt_its_readers
from scanner.profile.model import Profile
from scanner.profile.sources import Fuse
from scanner.store import activity
from scanner.store.cursors import Cursor
from scanner.store.page import Page

MOST_FILLED = 10_000  # rows of one page, if the page target allows that many
_FEWEST = 100  # rows that the page before has written
_KINDS = {"update": "wrong", "delete": "extra"}


class Filled(NamedTuple):
    handled: Handled
    seen: Examined | None = None  # what a check of the window would give now, if that is known


def is_a_fill(examined: int, handled: Handled | None) -> bool:
    """Whether a page wrote most of its rows, and no trigger could have changed what it wrote."""
    if not handled or len(handled.healed) < len(handled.written):
        return False
    updated = [*handled.written.values()].count("update")
    return updated >= max(_FEWEST, examined / 2)


def may_fill(check: Check, at: Cursor, profile: Profile) -> TypeGuard[DeclaredCheck]:
    """Not where a finding has to be seen before its write: to settle, be blamed or blow a fuse."""
    if type(check) is not DeclaredCheck or check.settles or check.plan.entry.causes:
        return False
    if at.cursor_id is None or at.definition != profile.definitions[at.source]:
        return False
    fuse_is_off = check.plan.entry.fuse == Fuse() or at.fused_sweep == at.sweep
    plain = at.walk == check.identity and at.suspect_rows is None and not at.in_gap
    return fuse_is_off and plain and check.indexed and not check.plan.walk


async def fill(page: Page, check: DeclaredCheck, at: Cursor, size: int) -> Filled:
    """Write those of the next rows that are wrong. If any of that fails, none is written here."""
    assert at.cursor_id is not None
    await page.lock_delivery()
    try:
        async with page.tx.savepoint(check_deferred=True, setup=check.planner):
            if not (end := await check.end_of_window(page.tx, at.cursor_id, size)):
                return Filled(Handled(at.source))
            rows = check.comparison.window(check.key.fields(at.cursor_id), check.key.fields(end))
            written, all_right = await write_window(page, check.comparison, rows)
    except RECOVERABLE:
        return Filled(Handled(at.source))
    actions = Counter(written.values())
    if written:
        doubt_its_readers(page, check.plan, actions)
        activity.record(page, at.source, 0, len(written), ())
    found = Counter({_KINDS[action]: count for action, count in actions.items()})
    healed = [page.seconds_since(page.now)] * len(written)
    handled = Handled(at.source, found, written, healed=healed)
    # A query may also have rows missing or repeated, and `where` has to be counted.
    if all_right and not (check.plan.entry.query or check.plan.entry.where):
        return Filled(handled, Examined(size, more=True, last_key=end))
    await page.tx.flush()  # the page's other findings may add to the same rows
    return Filled(handled)
