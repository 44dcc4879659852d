"""Asking lanes whether they have work: of one binding, or of any number in one statement.

A lane's question is a SELECT of one boolean. It may use `:profile`, `:now` and the fields of
`Asking`.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from asyncpg import Record

from scanner.db.sql import Sql, literal, queries
from scanner.db.transaction import Transaction

SQL = queries("due_work")
LEFT_BEHIND = SQL["left_behind"]
END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class Asking(NamedTuple):
    sources: Sequence[str]
    rests: Sequence[float]  # of each source: the seconds between its sweeps
    definitions: Sequence[str]  # of each source
    eager: bool  # someone is waiting, so backoffs do not count
    due_by: datetime | None  # only work that was due by then counts; by default, by now
    # What another definition began before then is taken over at once. The rest is left to it.
    preempts_before: datetime | None
    upkeep: bool = True  # whether to ask about the inbox's level too, which costs more

    def into(self, statement: Sql) -> Sql:
        return statement.bind(**self._asdict())


class Group(NamedTuple):
    """Bindings that share a profile, and so have the same lanes and ask the same."""

    names: Sequence[str]
    lanes: Sequence[str]
    asking: Asking


async def find(
    tx: Transaction, questions: Mapping[str, Sql], groups: Sequence[Group]
) -> dict[str, list[str]]:
    """For each binding that is not paused and has work, the lanes that have it.

    The groups may differ in their sources, and in nothing else that they ask.
    """
    answers = (SQL["answer"].format(lane=literal(n), due=due) for n, due in questions.items())
    statement = SQL["find"].format(answers=Sql.join(", ", answers))
    own = {name: f"g.{name}" for name in ("sources", "rests", "definitions")}
    statement = groups[0].asking.into(statement.inline(profile="name", now="now()", **own))
    listed = [
        {"names": group.names, "lanes": group.lanes} | {n: getattr(group.asking, n) for n in own}
        for group in groups
    ]
    # SQL_ASCII refuses an escape.
    rows = await tx.fetch(statement, groups=json.dumps(listed, ensure_ascii=False))
    return {row["name"]: row["lanes"] for row in rows}


async def ask_each(tx: Transaction, names: Sequence[str], statement: Sql) -> list[Record]:
    """Run a statement about one binding for each of these. Each row begins with its `name`."""
    about_each = statement.inline(profile="name", now="now()")
    return await tx.fetch(SQL["each"].format(statement=about_each), names=names)
