"""Keeping scanner.rollovers in step with the owners, a bounded page at a time.

A pass reads the owners and enrols those that are missing, and then reads scanner.rollovers and
drops those that no longer belong. Each process keeps its own position in memory, so that a page
that changes nothing writes nothing. The stored position is where a new process starts.
"""

from dataclasses import replace
from datetime import timedelta

from scanner.db.isolation import Failure
from scanner.errors import ProfileError
from scanner.lanes.rollover.hooks import RolloverHooks
from scanner.plan.walking import next_keys
from scanner.profile.hook import Hook
from scanner.store import enrolment
from scanner.store.enrolment import Position
from scanner.store.page import Page

WALK_SIZE = 500
_SAVE_EVERY = 250  # pages, so that restarts cannot keep a long pass from ending
_REST_PER_PAGE = timedelta(seconds=1)
_LONGEST_REST = timedelta(minutes=5)


async def enrol_and_drop(
    page: Page, hooks: RolloverHooks, known: Position | None
) -> tuple[Position, bool]:
    """Gives the position to keep if the page commits, and whether it did or has left any work."""
    tx, rollover, owners = page.tx, hooks.rollover, hooks.owners
    start = known if known and known.walk == owners.identity else None
    fresh, start = not start, start or await enrolment.stored_position(page, owners.identity)
    if start.rest and start.rest[0] <= page.now < start.rest[1]:
        return start, False

    # An application's due table has its own members, so only owners that are gone are forgotten.
    where = None if rollover.table else rollover.where
    dropping, cursor = start.dropping, start.cursor_id
    joining: list[str] = []
    leaving: list[str] = []
    if not dropping:
        keys, more = (
            ([], False) if rollover.table else await next_keys(tx, owners, WALK_SIZE, cursor)
        )
        missing = await enrolment.unenrolled(page, keys)
        joining = await _belonging(hooks, missing, where) if where else missing
        dropping, cursor = (False, keys[-1]) if more else (True, None)
    if dropping:
        rows, more = await enrolment.enrolled(page, cursor, WALK_SIZE)
        # A failing owner is judged when it is next due, which is soon. Here it might be slow.
        keys = [row["owner_id"] for row in rows if not row["failing"]]
        staying = set(await _belonging(hooks, keys, where))
        leaving = [key for key in keys if key not in staying]
        dropping, cursor = (True, rows[-1]["owner_id"]) if more else (False, None)

    end = Position(start.walk, dropping, cursor, start.pages + 1, start.whole)
    moved = (dropping, cursor) != (start.dropping, start.cursor_id)
    # A process's first page may be its only one, as with `scanner once`.
    save = moved and bool(fresh or joining or leaving or end.pages % _SAVE_EVERY == 0)
    if joining or leaving or save:
        await page.lock_delivery()
    if joining:
        enrolment.enrol(page, joining)
    dropped = await enrolment.drop(page, leaving)
    if save:
        enrolment.save_position(page, end)

    busy = bool(joining or dropped) or not end.at_start or not end.whole
    if end.at_start:
        rest = min(start.pages * _REST_PER_PAGE, _LONGEST_REST) if end.whole else timedelta()
        end = Position(end.walk, rest=(page.now, page.now + rest))
    if tx.past_deadline:
        # A slow `where` must leave the next pages to the owners who are due.
        end = replace(end, rest=(page.now, page.now + _LONGEST_REST))
    return end, busy


async def _belonging(hooks: RolloverHooks, keys: list[str], where: Hook | None) -> list[str]:
    """An owner for whom `where` fails belongs, so that its due row can show the error."""
    answers = await hooks.members([keys], where)
    for answer in answers.values():
        if isinstance(answer, Failure) and not answer.state_class and not answer.slow:
            raise ProfileError(answer.error)
    return [key for key in keys if answers[key] is not False]
