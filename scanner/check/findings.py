"""What a check gives back, and what every kind of check can do."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.reads import Reads

NO_LIMIT = 2**31 - 1  # on the findings that a statement gives
TellEdge = Callable[
    [str | None], None
]  # takes a window's last key, or None if no plain one follows


class Finding(NamedTuple):
    owner: str | None
    detail: str | None = None  # JSON
    fingerprint: str | None = None  # the same for as long as the finding is
    row: str | None = None  # the key, for a declared entry or a rule
    kind: str = "wrong"  # or missing, or extra
    guarded: bool = False  # a `guard` of the entry does not hold for it
    place: int | None = None  # of its group, from 1, among the groups of its window
    of_rule: bool = False

    @property
    def has_values(self) -> bool:
        """Whether its detail is a key, with the stored and the expected values."""
        return self.row is not None and not self.of_rule

    @property
    def subject(self) -> str:
        """What to look at to find it again."""
        return str(self.owner if self.row is None else self.row)


@dataclass(frozen=True)
class Examined:
    """What a check found in one window, or for some owners or rows."""

    examined: int = 0
    more: bool = False  # whether rows remain
    last_key: str | None = None  # known only when the window is full
    found: int = 0
    findings: Sequence[Finding] = ()  # as many as were asked for
    walked: int | None = None  # the window's length, if that is not the number examined
    in_gap: bool = False  # the window ended among missing rows
    groups: int | None = None  # that the rows are in, for a check that has one finding for each
    fixed: int = 0  # the rows that any page has to read, however few it examines

    @property
    def counted(self) -> int:
        """What the findings are a share of, for the fuse, and what a sweep's progress counts."""
        return self.examined if self.groups is None else self.groups


class Check(Protocol):
    @property
    def key(self) -> Key: ...

    @property
    def identity(self) -> str:
        """What its cursors and keys belong to."""

    @property
    def settles(self) -> bool:
        """Whether its findings have to be seen again unchanged, before they count."""

    async def watermark(self, tx: Transaction) -> str | None:
        """Where a sweep that begins now ends. None if it has nothing to examine."""

    async def estimate(self, tx: Transaction) -> int:
        """About how many rows, or groups, a sweep will count."""

    async def examine(
        self,
        tx: Transaction,
        cursor: str | None,
        watermark: str,
        size: int,
        most: int | None,
        *,
        careful: bool = False,
        tell: TellEdge | None = None,
    ) -> Examined:
        """Check `size` rows after the cursor, and fetch up to `most` findings.

        With `careful`, missing rows count towards the size, which takes longer.
        It will `tell` where the window ends before it checks any row.
        """

    async def step_over(self, tx: Transaction, cursor: str | None, watermark: str) -> Examined:
        """Pass the next row without checking it."""

    async def recheck(
        self, tx: Transaction, subjects: Sequence[str], by_row: bool, after: str | None, most: int
    ) -> Examined:
        """Check all these rows, or these owners. If there is `more`, go on after `last_key`."""

    async def reads(self, tx: Transaction) -> Reads:
        """What its findings depend on."""

    def plain(self, source: str) -> Sql:
        """One SELECT of all its findings, with no parameters."""


class Window(NamedTuple):
    """The rows that one page of a hand-written check examined."""

    after: str | None
    until: str
    size: int

    @classmethod
    def parse(cls, text: str) -> "Window":
        return cls(*json.loads(text))

    def __str__(self) -> str:
        return json.dumps(self)

    @property
    def room(self) -> int:
        """A size for checking it again, which allows for rows that have been added since."""
        return 2 * self.size + 10

    async def owners_found(self, tx: Transaction, check: Check) -> set[str]:
        seen = await check.examine(tx, self.after, self.until, self.room, None)
        return {str(finding.owner) for finding in seen.findings}
