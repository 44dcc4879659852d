"""Keeping scanner.rollovers in step with the owners, a bounded page at a time.

A pass reads the owners and enrols those that are missing, and then reads scanner.rollovers and
drops those that no longer belong. Each process keeps its own position in memory, so that a page
that changes nothing writes nothing. The stored position is where a new process starts.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.pages.delivery import take_turn
from scanner.pages.isolation import Failure
from scanner.pages.page import Page
from scanner.pages.rollover_hooks import RolloverHooks
from scanner.pages.walk import next_keys
from scanner.profile.hook import Hook
from scanner.profile.keys import Key
from scanner.profile.rollover import Rollover
from scanner.profile.walk_position import WalkPosition

SQL = queries("enrolment")

WALK_SIZE = 500
_SAVE_EVERY = 250  # pages, so that restarts cannot keep a long pass from ending
_REST_PER_PAGE = timedelta(seconds=1)
_LONGEST_REST = timedelta(minutes=5)


@dataclass(frozen=True)
class Step:
    position: WalkPosition  # to be kept only if the page commits
    busy: bool  # it changed something, or has more to read


async def walk(page: Page, rollover: Rollover, owners: Key, hooks: RolloverHooks) -> Step:
    tx, known = page.tx, page.binding.enrolment
    fresh = known is None or known.walk != owners.identity
    start = await _stored(tx, owners.identity) if known is None or fresh else known
    if start.rest and start.rest[0] <= page.now < start.rest[1]:
        return Step(start, busy=False)

    # An application's due table has its own members, so only owners that are gone are forgotten.
    where = None if rollover.table else rollover.where
    dropping, cursor = start.dropping, start.cursor_id
    joining: list[str] = []
    leaving: list[str] = []
    if not dropping:
        keys, more = (
            ([], False) if rollover.table else await next_keys(tx, owners, WALK_SIZE, cursor)
        )
        missing = [row[0] for row in await tx.fetch(SQL["unenrolled"], owners=keys)]
        joining = await _belonging(hooks, missing, where) if where else missing
        dropping, cursor = (False, keys[-1]) if more else (True, None)
    if dropping:
        rows, more = await _enrolled(tx, cursor)
        # A failing owner is judged when it is next due, which is soon. Here it might be slow.
        keys = [row["owner_id"] for row in rows if not row["failing"]]
        staying = set(await _belonging(hooks, keys, where))
        leaving = [key for key in keys if key not in staying]
        dropping, cursor = (True, rows[-1]["owner_id"]) if more else (False, None)

    end = WalkPosition(start.walk, dropping, cursor, start.pages + 1, start.whole)
    moved = (dropping, cursor) != (start.dropping, start.cursor_id)
    # A process's first page may be its only one, as with `scanner once`.
    save = moved and bool(fresh or joining or leaving or end.pages % _SAVE_EVERY == 0)
    if joining or leaving or save:
        await take_turn(page)
    if joining:
        await tx.fetch(SQL["enrol"], owners=joining)
    dropped = await drop(tx, leaving)
    if save:
        await tx.fetch(SQL["save_position"], walk=end.walk, dropping=dropping, cursor=cursor)

    busy = bool(joining or dropped) or not end.at_start or not end.whole
    if end.at_start:
        rest = min(start.pages * _REST_PER_PAGE, _LONGEST_REST) if end.whole else timedelta()
        end = WalkPosition(end.walk, rest=(page.now, page.now + rest))
    if tx.past_deadline:
        # A slow `where` must leave the next pages to the owners who are due.
        end = replace(end, rest=(page.now, page.now + _LONGEST_REST))
    return Step(end, busy)


async def drop(tx: Transaction, owners: list[str]) -> int:
    """Delete these owners' rows, unless someone has them locked. The caller has the turn."""
    return len(await tx.fetch(SQL["drop"], owners=owners)) if owners else 0


async def _stored(tx: Transaction, identity: str) -> WalkPosition:
    rows = await tx.fetch(SQL["position"], walk=identity)
    position = WalkPosition(identity, *rows[0]) if rows else WalkPosition(identity)
    return replace(position, whole=position.at_start)


async def _enrolled(tx: Transaction, cursor: str | None) -> tuple[list[Record], bool]:
    after = "true" if cursor is None else Sql.of("owner_id > :cursor")
    rows = await tx.fetch(SQL["enrolled"].format(after=after), cursor=cursor, size=WALK_SIZE + 1)
    return rows[:WALK_SIZE], len(rows) > WALK_SIZE


async def _belonging(hooks: RolloverHooks, keys: list[str], where: Hook | None) -> list[str]:
    """An owner for whom `where` fails belongs, so that its due row can show the error."""
    answers = await hooks.members([keys], where)
    for answer in answers.values():
        if isinstance(answer, Failure) and not answer.state_class and not answer.slow:
            raise ProfileError(answer.error)
    return [key for key in keys if answers[key] is not False]
