"""Discovery's pages. They only read, and go through the runner, with its pace and its holds."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import asyncpg

from scanner.db.failures import RECORDED, Cancelled, TooSlow, describe, state_class
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import DatabaseUnreachable
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.plan.binding import Binding
from scanner.profile.model import Profile
from scanner.runner.runner import Runner
from scanner.store.page import Status

T = TypeVar("T")
R = TypeVar("R")
_ROWS_IN_A_UNIT = 200  # of a page's size, so that the first page reads about 10,000
_LOCKED_ATTEMPTS = 3


class Unreadable(Exception):
    """Says why, in words that follow a table's name."""


@dataclass(eq=False, kw_only=True)
class _ReadLane(Lane[Result]):
    read: Callable[[Transaction, int], Awaitable[int]]  # takes a size, and says how much it read
    planner: Sql | None = None  # its settings
    refusal: str | None = None
    attempts: int = 0

    kind, result = "discover", Result

    async def work(self, sizes: Sizes, now: datetime | None) -> Result:
        try:
            async with self.db.transaction(read_only=True, setup=self.planner) as tx:
                examined = await self.read(tx, sizes(None))
        except (*RECORDED, Cancelled) as error:
            if state_class(error) == "40":
                raise  # a conflict on a standby, which the runner tries again
            self.attempts += 1
            locked = isinstance(error, asyncpg.LockNotAvailableError)
            if locked and self.attempts < _LOCKED_ATTEMPTS:
                return Result(Status.YIELDED)
            self.refusal = _reason(error)
            return Result(Status.IDLE)
        return Result(Status.OK, sizes(None), examined)


class Reader:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._binding = runner, Binding(Profile.model_construct(name="discover"))

    async def once(
        self, read: Callable[[Transaction], Awaitable[R]], planner: Sql | None = None
    ) -> R:
        answers: list[R] = []

        async def page(tx: Transaction, _: int) -> int:
            answers.append(await read(tx))
            return 0

        await self._run(page, planner)
        return answers[-1]

    async def paged(
        self,
        items: Sequence[T],
        weight: Callable[[T], float],
        read: Callable[[Transaction, Sequence[T]], Awaitable[Any]],
        planner: Sql | None = None,
    ) -> None:
        """Give `read` a few items at a time, by their `weight` in rows. It may get one twice."""
        done = taken = 0

        async def page(tx: Transaction, size: int) -> int:
            nonlocal taken
            taken, rows = 0, 0.0
            while done + taken < len(items) and rows < size * _ROWS_IN_A_UNIT:
                rows, taken = rows + weight(items[done + taken]), taken + 1
            await read(tx, items[done : done + taken])
            return int(rows / _ROWS_IN_A_UNIT)

        while done < len(items):
            await self._run(page, planner)
            done += taken

    async def _run(
        self, read: Callable[[Transaction, int], Awaitable[int]], planner: Sql | None
    ) -> None:
        db, settings = self._runner.db, self._runner.settings
        lane = _ReadLane(db, self._binding, settings=settings, read=read, planner=planner)
        result = await self._runner.insist(lane)
        if lane.refusal:
            raise Unreadable(lane.refusal)
        if result.status is Status.FAILED:
            raise DatabaseUnreachable(f"cannot go on reading the database: {result.error}")


def _reason(error: Exception) -> str:
    if isinstance(error, TooSlow):
        return "a statement timed out; a longer --statement-timeout may help"
    if isinstance(error, asyncpg.LockNotAvailableError):
        return "it is locked, and the wait timed out"
    if getattr(error, "server_source_function", None) == "check_enable_rls":
        return "row security hides rows from this role"
    if isinstance(error, asyncpg.InsufficientPrivilegeError):
        return "this role has no privilege to read it"
    if isinstance(error, asyncpg.DataError):  # PostgreSQL would quote it, and it may be a password
        return f"a value could not be converted or computed (SQLSTATE {error.sqlstate})"
    return describe(error)
