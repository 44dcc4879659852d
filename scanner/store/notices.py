"""scanner.notices and scanner.notice_outbox: what people have yet to be told, and the messages."""

import json
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store import outbox
from scanner.store.outbox import Job, Returned
from scanner.store.page import database_time

_QUERIES = queries("notices")
SQL = {name: each.format(of_profile=_QUERIES["of_profile"]) for name, each in _QUERIES.items()}
_OUTBOX = outbox.statements_for("scanner.notice_outbox")


class Condition(StrEnum):
    """A source as notices see it, from the worst to the best."""

    WRONG_AND_FAILING = "wrong and failing"
    WRONG = "wrong"
    FAILING = "failing"
    BETWEEN = "between"  # mending or unknown, which is no news
    RIGHT = "right"

    @property
    def troubles(self) -> set["Condition"]:
        if self is Condition.WRONG_AND_FAILING:
            return {Condition.WRONG, Condition.FAILING}
        return {self} if self in (Condition.WRONG, Condition.FAILING) else set()


class Turn(NamedTuple):
    now: datetime
    database: str


class Noted(NamedTuple):
    condition: Condition
    changed_at: datetime


class Change(NamedTuple):
    profile: str  # a tenant's has its schema
    source: str
    condition: Condition
    advice: Sequence[str]
    news: bool
    trouble: bool  # it has become wrong, or started failing


class News(NamedTuple):
    profile: str  # a tenant's has its schema
    source: str
    condition: Condition
    advice: Sequence[str]
    troubles: int  # since the last message
    changed_at: datetime


async def take_turn(tx: Transaction, profile: str) -> Turn | None:
    """None if another daemon is at work on this profile's notices."""
    ours, now, database = await tx.row(SQL["take_turn"], profile=profile)
    return Turn(now, database) if ours else None


async def noted(tx: Transaction, profile: str) -> dict[tuple[str, str], Noted]:
    rows = await tx.fetch(SQL["noted"], profile=profile)
    return {(name, source): Noted(Condition(was), at) for name, source, was, at in rows}


async def note(tx: Transaction, changes: Sequence[Change]) -> None:
    if changes:
        rows = [change._asdict() for change in changes]
        await tx.fetch(SQL["note"], changes=json.dumps(rows, ensure_ascii=False))


async def take_news(tx: Transaction, profile: str, gather: float, every: float) -> list[News]:
    """It counts as told, so the same transaction must enqueue it."""
    rows = await tx.fetch(SQL["take_news"], profile=profile, gather=gather, every=every)
    return [News(name, source, Condition(now), *rest) for name, source, now, *rest in rows]


async def enqueue(tx: Transaction, profile: str, services: Sequence[str], payload: str) -> None:
    await tx.fetch(SQL["enqueue"], profile=profile, services=services, payload=payload)


async def claim(
    tx: Transaction, profiles: Sequence[str], service: str, lease: UUID, seconds: float
) -> list[Job]:
    statement = _OUTBOX["claim"].format(chosen=SQL["first_in_line"])
    now = await database_time(tx)
    rows = await tx.fetch(
        statement, profiles=profiles, service=service, lease=lease, seconds=seconds, now=now
    )
    return [Job(*row) for row in rows]


def record(
    tx: Transaction, lease: UUID, delivered: Sequence[int], returned: Sequence[Returned]
) -> None:
    outbox.record(tx, lease, delivered, returned, _OUTBOX)


async def hurry(tx: Transaction, profiles: Sequence[str], service: str) -> None:
    """End the backoff of the messages that have failed."""
    await tx.fetch(SQL["hurry"], profiles=profiles, service=service)


async def drop(tx: Transaction, profiles: Sequence[str], service: str) -> int:
    return int(await tx.value(SQL["drop"], profiles=profiles, service=service))
