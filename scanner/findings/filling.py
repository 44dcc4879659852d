"""Writing a stretch in which most rows are wrong, as in a new column, without checking it first.

The write computes each row under its lock anyway, and leaves alone one that is right. The page's
check follows, and whatever that still finds is a finding like any other.
"""

from collections import Counter
from contextlib import suppress

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check
from scanner.db.failures import RECOVERABLE
from scanner.delivery.writes import write_rows
from scanner.findings.handling import Handled
from scanner.findings.writing import doubt_its_readers
from scanner.profile.sources import Fuse
from scanner.store import activity
from scanner.store.cursors import Cursor
from scanner.store.page import Page

_FEWEST = 100  # rows that the page before has written
_KINDS = {"update": "wrong", "delete": "extra"}


def is_a_fill(examined: int, handled: Handled | None) -> bool:
    """Whether a page wrote most of its rows, and no trigger could have changed what it wrote."""
    if not handled or len(handled.healed) < len(handled.written):
        return False
    updated = [*handled.written.values()].count("update")
    return updated >= max(_FEWEST, examined / 2)


def may_fill(check: Check, at: Cursor) -> bool:
    """Not where a finding has to be seen before its write: to settle, be blamed or blow a fuse."""
    if type(check) is not DeclaredCheck or check.settles or check.plan.entry.causes:
        return False
    fuse_is_off = check.plan.entry.fuse == Fuse() or at.fused_sweep == at.sweep
    return fuse_is_off and at.walk == check.identity and at.suspect_rows is None


async def fill(page: Page, check: DeclaredCheck, at: Cursor, size: int) -> Handled:
    """Write those of the next rows that are wrong. If any of that fails, none is written here."""
    assert at.cursor_id is not None
    written: dict[str, str] = {}
    await page.lock_delivery()
    with suppress(*RECOVERABLE):
        async with page.tx.savepoint() as savepoint:
            keys = await check.next_keys(page.tx, at.cursor_id, size)
            answers, doubted = await write_rows(
                page,
                check.comparison,
                [keys] if keys else [],
                {},
                indexed=check.indexed,
                attempts=1,
            )
            savepoint.keep = not doubted
        for answer in () if doubted else answers.values():
            if isinstance(answer, dict):
                written |= answer
    actions = Counter(written.values())
    if written:
        doubt_its_readers(page, check.plan, actions)
        activity.record(page, at.source, 0, len(written), ())
        await page.tx.flush()  # the page's other findings may add to the same rows
    found = Counter({_KINDS.get(action, "missing"): count for action, count in actions.items()})
    return Handled(at.source, found, written, healed=[page.seconds_since(page.now)] * len(written))
