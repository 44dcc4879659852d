"""The daemon's notices: a task that turns each reading into messages, and one for each service.

They go on under pauses and holds, since a blown fuse is a pause. No page waits for any of them.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

import asyncpg

from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.schema import require_schema
from scanner.errors import DatabaseUnreachable, ScannerError, SchemaError
from scanner.log import log
from scanner.observe.digest import digest
from scanner.observe.news import Seen, changes, seen_in
from scanner.observe.status import ProfileStatus
from scanner.relay.dispatch import Dispatch
from scanner.relay.people import NoticeSender, notice_senders
from scanner.settings import Settings
from scanner.store import notices

_GATHERING = 1 / 30  # the share of `notify_every` for which the first news waits for more
_IDLE = 2.0  # seconds between looks for a message that is due
_LAST_MESSAGES = 5.0  # seconds that a stopping daemon gives its messages in flight


class Notices:
    def __init__(self, settings: Settings, db: Database, monitor: Monitor) -> None:
        self._db, self._monitor, self._every = db, monitor, settings.notify_every
        urls = settings.notify_url.get_secret_value() if settings.notify_url else ""
        self._senders = notice_senders(urls) if urls.strip() else []
        self._readings: asyncio.Queue[tuple[dict[str, list[Seen]], float]] = asyncio.Queue()
        self._woken = {sender.name: asyncio.Event() for sender in self._senders}
        self._stopping = False
        if self._senders:
            monitor.reader.on_read = self._take_reading

    def tasks(self) -> list[Callable[[], Awaitable[None]]]:
        relays = [partial(self._relay, sender) for sender in self._senders]
        return [self._write_messages, *relays] if relays else []

    async def stop(self) -> None:
        """A message that has arrived is recorded, or the next daemon would send it again."""
        self._stopping = True
        self._wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_MESSAGES):
                while self._woken:
                    await asyncio.sleep(0.02)

    def _wake(self) -> None:
        for woken in self._woken.values():
            woken.set()

    def _take_reading(self, statuses: Sequence[ProfileStatus], began: float) -> None:
        seen: dict[str, list[Seen]] = {}
        for status in statuses:
            if not status.read_only:
                seen.setdefault(status.profile, []).extend(seen_in(status))
        if not self._readings.empty():
            self._readings.get_nowait()  # only the latest is of use
        self._readings.put_nowait((seen, began))

    async def _write_messages(self) -> None:
        """Readings can be far apart, and news that has waited enough does not wait for one."""
        seen: dict[str, list[Seen]] = {}
        began = 0.0
        while True:
            seen = {profile: [] for profile in seen}
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE):
                    seen, began = await self._readings.get()
            for profile, its in seen.items():
                if self._monitor.state.ready:
                    await self._trying(self._write_message(profile, its, began))

    async def _write_message(self, profile: str, seen: Sequence[Seen], began: float) -> None:
        async with self._db.transaction(paced=False) as tx:
            await require_schema(tx)
            if not (turn := await notices.take_turn(tx, profile)):
                return
            if seen:
                seen_at = turn.now - timedelta(seconds=time.monotonic() - began)
                noted = await notices.noted(tx, profile)
                await notices.note(tx, list(changes(seen, seen_at, noted, turn.now)))
            news = await notices.take_news(tx, profile, self._every * _GATHERING, self._every)
            if not news:
                return
            services = [sender.name for sender in self._senders]
            message = digest(turn.database, profile, news)
            await notices.enqueue(tx, profile, services, message.as_json())
        self._wake()

    async def _relay(self, sender: NoticeSender) -> None:
        dispatch, lease, woken = Dispatch(sender), uuid4(), self._woken[sender.name]
        hurried = False  # a daemon is often started because the URL has been mended
        try:
            while True:
                woken.clear()
                if self._monitor.state.ready:
                    hurried = hurried or await self._trying(self._hurry(sender.name))
                    await self._trying(self._step(dispatch, sender.name, lease))
                if dispatch.busy:
                    while dispatch.busy:
                        await dispatch.until_hungry(_IDLE)
                elif self._stopping:
                    return
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), _IDLE)
        finally:
            del self._woken[sender.name]
            await dispatch.close()

    @property
    def _profiles(self) -> list[str]:
        return [binding.name for binding in self._monitor.profiles]

    async def _hurry(self, service: str) -> None:
        async with self._db.transaction(paced=False) as tx:
            await require_schema(tx)
            await notices.hurry(tx, self._profiles, service)

    async def _step(self, dispatch: Dispatch, service: str, lease: UUID) -> None:
        """Record what became of the last message, and claim the next."""
        if dispatch.delivered or dispatch.returned:
            delivered = [job.id for job in dispatch.delivered]
            returned = [row for _, row in dispatch.returned]
            async with self._db.transaction(paced=False) as tx:
                notices.record(tx, lease, delivered, returned)
            dispatch.delivered, dispatch.returned = [], []
            if delivered:
                log.info("notice sent", service=service)
            for error in filter(None, (row.error for row in returned)):
                log.warning("notice not sent", service=service, error=error)
        if dispatch.room and not self._stopping:
            async with self._db.transaction(paced=False) as tx:
                await require_schema(tx)
                seconds = dispatch.lease_seconds
                jobs = await notices.claim(tx, self._profiles, service, lease, seconds)
            dispatch.add(jobs, time.monotonic() - tx.elapsed)

    async def _trying(self, work: Awaitable[None]) -> bool:
        """Says whether it was done. What was not is tried again, and must not stop the daemon."""
        try:
            await work
        except (DatabaseUnreachable, SchemaError) as error:
            self._monitor.lost(error)
        except (ScannerError, asyncpg.PostgresError) as error:
            self._monitor.complain("cannot store notices", describe(error))
        else:
            return True
        return False
