"""The statistics worked out again from the sets, sharing no code with the worker or the checks."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from asyncpg import Record

from scanner.demo.application import Application

Rows = set[tuple[Any, ...]]
_DAY = timedelta(days=1)
_STORED = ("rollups", "days", "headers", "summaries")


@dataclass
class _Part:
    exercise: UUID
    day: date
    sets: int = 0
    volume: Decimal = Decimal()
    best: Decimal = Decimal()


async def wrong_users(app: Application) -> set[UUID]:
    """The users whose stored statistics differ in any way from what their sets give."""
    written: dict[UUID, list[Record]] = defaultdict(list)
    stored: dict[UUID, dict[str, Rows]] = defaultdict(lambda: {name: set() for name in _STORED})
    async with app.connection.transaction(isolation="repeatable_read", readonly=True):
        states = await app.ask("states")
        for row in await app.ask("written"):
            written[row["user_id"]].append(row)
        for name in _STORED:
            for user, *rest in await app.ask(name):
                stored[user][name].add(tuple(rest))

    wrong = set()
    for user, applied, published in states:
        first = min((anchor for anchor, _ in stored[user]["headers"]), default=None)
        whole = first and applied is not None and applied == published
        if not (whole and first and stored[user] == _expected(written[user], first)):
            wrong.add(user)
    return wrong


def _expected(written: list[Record], first_anchor: date) -> dict[str, Rows]:
    parts: dict[UUID, _Part] = {}
    days: dict[date, list[_Part]] = {row["performed_on"]: [] for row in written}
    for row in written:
        if row["part"] and row["part"] not in parts:
            parts[row["part"]] = _Part(row["exercise_id"], row["performed_on"])
            days[row["performed_on"]].append(parts[row["part"]])
        if row["reps"] is not None:
            part = parts[row["part"]]
            part.sets += 1
            part.volume += row["reps"] * row["weight"] * row["load_factor"]
            part.best = max(part.best, row["weight"])

    headers: Rows = set()
    summaries: Rows = set()
    for anchor in (first_anchor + shift * _DAY for shift in range(3)):
        history: dict[UUID, list[_Part]] = defaultdict(list)
        for part in parts.values():
            if part.day <= anchor:
                history[part.exercise].append(part)
        shown = sorted(history)[:128]
        headers.add((anchor, len(shown)))
        for exercise in shown:
            recent = sum(p.volume for p in history[exercise] if anchor - p.day < 28 * _DAY)
            summaries.add((anchor, exercise, max(p.best for p in history[exercise]), recent))
    return {
        "rollups": {(key, p.exercise, p.day, p.sets, p.volume, p.best) for key, p in parts.items()},
        "days": {
            (day, sum(p.sets for p in done), sum(p.volume for p in done))
            for day, done in days.items()
        },
        "headers": headers,
        "summaries": summaries,
    }
