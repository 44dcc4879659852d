"""Running a source's check on one window of its table: the next rows after a key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.tables import Column
from scanner.plan.walking import SQL
from scanner.profile.hook import Hook


@dataclass(frozen=True)
class Examined:
    """What a check found on one page."""

    examined: int = 0
    more: bool = False  # whether rows remain before the watermark
    last_key: str | None = None  # known only when the page is full
    found: int = 0
    findings: Sequence[tuple[str, str | None]] = ()  # the first few: an owner, and JSON detail


@dataclass(frozen=True)
class Check:
    """A source's check, ready to run on any page of its table."""

    hook: Hook
    key: Key
    owner: Column
    detailed: bool = False  # keep each finding's detail, and not only its owner

    async def examine(
        self, tx: Transaction, cursor: str | None, watermark: str, size: int, most: int | None
    ) -> Examined:
        """Check up to `size` rows after the cursor, and fetch up to `most` broken owners."""
        statement = examining(self, cursor is not None)
        row = await tx.row(statement, cursor=cursor, watermark=watermark, size=size, most=most)
        return Examined(**row)


@lru_cache
def examining(check: Check, after: bool) -> Sql:
    statement = SQL["examine"].format(
        hook=check.hook.as_result(SQL["page"]),
        detail=SQL["detail"] if check.detailed else "null::text",
    )
    statement = statement.format(
        owner_type=check.owner.type, owner_text=check.owner.text("o.owner")
    )
    return check.key.walking(statement, after=after, until=True)
