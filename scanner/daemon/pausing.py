"""Pause and resume by signal."""

import asyncio

import asyncpg

from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.errors import ScannerError
from scanner.log import log
from scanner.store.pauses import set_paused


class Pausing:
    """A pause holds in this process at once, and until it is stored. A resume is tried once.

    A resume kept for later could undo a pause that someone else made in the meantime.
    """

    def __init__(self, db: Database, monitor: Monitor) -> None:
        self._db, self._monitor, self._state = db, monitor, monitor.state
        self._in_order = asyncio.Lock()
        self._signals = 0

    async def pause(self) -> None:
        self._signals += 1
        self._state.unsaved_pause = True
        log.info("paused")
        if error := await self.save():
            log.warning("the pause will be stored when the database returns", error=error)

    async def resume(self) -> None:
        self._signals += 1
        self._state.unsaved_pause = False
        async with self._in_order:
            error = await self._store(False)
        if error:
            log.error("could not resume: send the signal again later", error=error)
        else:
            log.info("resumed")

    async def save(self) -> str | None:
        """Store a pause that is still only in this process. Gives the error, if that fails."""
        async with self._in_order:
            if not self._state.unsaved_pause:
                return None
            signals = self._signals
            error = await self._store(True)
            if not error and signals == self._signals:
                self._state.unsaved_pause = False
            return error

    async def _store(self, paused: bool) -> str | None:
        try:
            names = [binding.name for binding in self._monitor.profiles]
            await set_paused(self._db, names, paused, reason="SIGUSR1")
        except (ScannerError, asyncpg.PostgresError) as error:
            return describe(error)
        for profile in self._state.snapshot.profiles:
            profile.paused = paused
        self._monitor.refresh_soon()
        return None
