"""scanner.catalog and its change log: the changes that have yet to reach their owners."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from asyncpg import Record

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page

SQL = queries("catalog")
DUE = SQL["any_due"].format(any_changes=SQL["any_changes"])
# Whether anything is `due`, the change log has `changes`, and any scopes are `singles`.
OPENING = SQL["opening"].format(any_due=DUE, any_changes=SQL["any_changes"])


class Scope(NamedTuple):
    id: int
    scope_id: str | None  # None for everyone
    latest_token: UUID
    changed_at: datetime
    had_turn: bool | None
    scan_token: UUID | None  # this and the rest are the position of a pass over everyone
    cursor_id: str | None
    watermark_id: str | None
    walk: str | None


async def fold(page: Page, size: int) -> Record:
    """Move the change log's rows to their scopes. Counts `drained`, `scopes` and `oversized`."""
    return (await page.fetch(SQL["fold"], size=size))[0]


async def claim(page: Page, size: int, eager: bool) -> list[Scope]:
    """The oldest goes first; after that the global scope and the single ones take turns.

    `size` is the most single ones to take.
    """

    async def claimed(name: str) -> list[Scope]:
        statement = SQL[name].format(columns=", ".join(Scope._fields))
        return [Scope(*row) for row in await page.fetch(statement, size=size, eager=eager)]

    everyone = await claimed("claim_global")
    singles = await claimed("claim_single") if size else []
    if not everyone:
        return singles
    scope = everyone[0]
    if singles and scope.had_turn is None:
        its_turn = scope.changed_at <= singles[0].changed_at
    else:
        its_turn = not (singles and scope.had_turn)
    if scope.had_turn != its_turn:
        await page.fetch(SQL["note_turn"], id=scope.id, had_turn=its_turn)
    return everyone if its_turn else singles


def save_pass(
    page: Page, id: int, walk: str, token: UUID | None, cursor: str | None, watermark: str | None
) -> None:
    page.defer(SQL["save_pass"], id=id, walk=walk, token=token, cursor=cursor, watermark=watermark)


def finish(page: Page, ids: Sequence[int]) -> None:
    page.defer(SQL["finish"], ids=ids)


def fail(page: Page, ids: Sequence[int], error: str) -> None:
    page.defer(SQL["fail"], ids=ids, error=error)


async def ask_everyone(tx: Transaction, profile: str) -> None:
    await tx.fetch(SQL["ask_everyone"], profile=profile)


async def everyone_pending(tx: Transaction, profile: str) -> bool:
    return bool(await tx.value(SQL["everyone_pending"], profile=profile))
