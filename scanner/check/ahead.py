"""Checking the next few windows of a sweep at once, each on its own connection, for `--jobs`.

A window first finds its last key, and tells the next one, which begins there. They only read, and
are handed over in order. One that fails, or that no longer begins where the sweep stands, is
dropped with all after it. An ordinary page then checks those rows, and deals with any fault.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

from scanner.check.findings import TellEdge
from scanner.check.step import RowFault
from scanner.db.database import Database
from scanner.db.failures import RECORDED
from scanner.db.replica import Unusable
from scanner.errors import ScannerError
from scanner.plan.lookups import Stale
from scanner.store.cursors import Cursor
from scanner.store.page import Stop

T = TypeVar("T")
Read = Callable[[Cursor, int, TellEdge], Awaitable[T]]

_FAILURES = (*RECORDED, RowFault, ScannerError, Stale, Stop, Unusable)
_PAGES_ALONE = 8  # after a failure, which the next windows may well meet too


class Checked(NamedTuple, Generic[T]):
    start: Cursor  # only its place is true, since the windows before it had yet to be counted
    result: T
    seconds: float


class _Window(NamedTuple, Generic[T]):
    task: asyncio.Task[Checked[T] | None]
    following: asyncio.Future[Cursor | None]  # where the next one begins, if there is one


@dataclass
class ReadAhead(Generic[T]):
    db: Database
    read: Read[T]
    _windows: deque[_Window[T]] = field(default_factory=deque)
    _alone: int = 0

    async def next(self, at: Cursor, size: int) -> Checked[T] | None:
        """The window after this cursor, or None if an ordinary page has to check it."""
        plain = at.watermark_id is not None and at.suspect_rows is None and not at.in_gap
        if self.db.jobs == 1 or not plain or self._alone:
            self._alone = max(0, self._alone - 1)
            self.drop()
            return None
        self._top_up(at, size)
        checked = await self._windows[0].task
        if not checked or _place(checked.start) != _place(at):
            self._alone = 0 if checked else _PAGES_ALONE
            self.drop()
            return None
        self._top_up(at, size, beside=1)
        self._windows.popleft()
        return checked

    def drop(self) -> None:
        while self._windows:
            self._windows.pop().task.cancel()

    def _top_up(self, at: Cursor, size: int, beside: int = 0) -> None:
        loop = asyncio.get_running_loop()
        while len(self._windows) < self.db.jobs + beside:
            start: asyncio.Future[Cursor | None] = loop.create_future()
            if self._windows:
                start = self._windows[-1].following
            else:
                start.set_result(at)
            following = loop.create_future()
            task = self.db.beside(self._check(start, size, following))
            self._windows.append(_Window(task, following))

    async def _check(
        self, begins: Awaitable[Cursor | None], size: int, following: asyncio.Future[Cursor | None]
    ) -> Checked[T] | None:
        def tell(edge: str | None) -> None:
            if not following.done():
                after = replace(start, cursor_id=edge) if start and edge is not None else None
                following.set_result(after)

        start = await begins
        try:
            with suppress(*_FAILURES):
                if start:
                    async with self.db.free_job:
                        began = time.monotonic()
                        result = await self.read(start, size, tell)
                        return Checked(start, result, time.monotonic() - began)
            return None
        finally:
            tell(None)


def _place(at: Cursor) -> tuple[object, ...]:
    return at.source, at.walk, at.definition, at.sweep, at.cursor_id, at.watermark_id
