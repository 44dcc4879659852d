"""The standby that sweeps read: whether it can be trusted, and up to what time it has the data.

The primary's WAL position is noted now and then, with the primary's time. A standby that has
replayed that far has all that was committed by then. The time of its last replayed commit would
not do alone, since on an idle primary that grows old while nothing is missing.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from asyncpg import LockNotAvailableError, PostgresError, Record

from scanner.db.failures import RECOVERABLE, Cancelled, ConnectionLost, describe, state_class
from scanner.db.pool import Pool
from scanner.db.sql import queries
from scanner.db.transaction import Limits, Transaction
from scanner.db.url import Target
from scanner.errors import DatabaseUnreachable, ScannerError
from scanner.log import log

SQL = queries("replica")
HOLD = "replica"
EVER = datetime.min.replace(tzinfo=UTC)  # a time that every standby has reached

_PRIMARY, _STANDBY = (SQL[name].format(identity=SQL["identity"]) for name in ("primary", "standby"))
_BRIEFLY = Limits(statement=2, lock=1)
# Seconds for which a reading will do: for a page, and while the replica is waited for.
_FRESH, _FRESH_IN_A_WAIT = 1.0, 0.2
_CATCH_UP, _POLL = 0.25, 0.01  # seconds to wait for WAL that may be on its way, and between looks
_MOST_MARKS = 600
_LOGIN_REFUSED = ("28", "3D")  # a wrong role or password, or no such database
# SQLSTATE classes that waiting may mend: the connection, a conflict, resources, an operator, I/O.
_PASSING = ("08", "40", "53", "57", "58")
_DO_WITHOUT = "Unset SCANNER_REPLICA_URL, and sweeps read the primary"


class Unusable(ScannerError):
    """Why sweeps cannot read the replica now."""


class Refused(Unusable):
    """It is no standby of this database, or cannot be shown to be. Waiting will not help."""


class NotYet(Unusable):
    """It is sound, but has still to replay something that this page needs."""


class Replica:
    """One for each process, so that all profiles and tenants share its readings."""

    def __init__(self, primary: Pool, target: Target, max_lag: float | None) -> None:
        self._primary, self._standby = primary, Pool(target, primary.limits, primary.jobs)
        self._max_lag = max_lag
        self.problem: Unusable | None = None  # at the last reading
        self.streamed_to: int | None = None  # its WAL position then, if it was streaming
        self._marks: deque[tuple[int, datetime]] = deque(maxlen=_MOST_MARKS)
        self._ours: Record | None = None  # the primary's side of the last reading
        self._as_of, self._read_at = EVER, -math.inf
        self._keeps_up = True
        self._reading: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        self._standby.close_idle()

    async def read(self, fresh: float = _FRESH, since: datetime = EVER) -> Unusable | None:
        """Its problem, as of `fresh` seconds ago. Raises only if the primary is out of reach.

        One that had a problem is read in the background, since it may take long not to answer.
        """
        if time.monotonic() - self._read_at >= fresh:
            if not self._reading or self._reading.done():
                self._reading = asyncio.create_task(self._take_reading(since))
                # If nobody waits for it, the primary's outage is for the next page to report.
                self._reading.add_done_callback(lambda task: task.cancelled() or task.exception())
            if not self.problem:
                await asyncio.shield(self._reading)
        return self.problem

    async def require(self, since: datetime = EVER) -> None:
        """Raises Unusable unless it is sound, and has all that was committed before `since`."""
        fresh = _FRESH
        if self._as_of < since:
            unseen = self._ours and self._ours["now"] < since and self._keeps_up
            fresh = 0 if unseen else _FRESH_IN_A_WAIT
        if problem := await self.read(fresh, since):
            raise type(problem)(*problem.args)
        if self._as_of < since:
            raise NotYet

    @asynccontextmanager
    async def transaction(
        self, schema: str | None, since: datetime = EVER
    ) -> AsyncIterator[tuple[Transaction, datetime]]:
        """Also gives the time by which it has every commit, which is `since` or later.

        It is looked at again inside, as it may have been promoted, restarted or swapped meanwhile.
        """
        await self.require(since)
        try:
            async with self._standby.transaction(read_only=True, schema=schema) as tx:
                as_of = self._time_of(await self._verified(tx))
                if as_of < since:
                    raise NotYet
                try:
                    yield tx, as_of
                except ConnectionLost:
                    raise  # a wait on a dead link is no work, and must not make other lanes rest
                except Exception:
                    self._primary.busy += tx.elapsed
                    raise
                self._primary.busy += tx.elapsed
        except ConnectionLost:
            self._read_at = -math.inf
            raise
        except (DatabaseUnreachable, Refused) as error:
            problem = _problem(error)
            self._note(problem)
            raise problem from None

    async def _take_reading(self, since: datetime) -> None:
        self._note(await self._compare(since))

    async def _compare(self, since: datetime) -> Unusable | None:
        try:
            ours = await self._mark()
            theirs = await self._look()
            # On a busy server it has often replayed what was written in the meantime.
            if theirs["replayed"] > ours["inserted"]:
                ours = await self._mark()
            if theirs["replayed"] > ours["inserted"] or theirs["timeline"] > ours["timeline"]:
                raise Refused("the replica follows another primary: it has WAL that this one lacks")
            deadline = time.monotonic() + _CATCH_UP * self._keeps_up
            while True:
                self._as_of, lag = self._time_of(theirs), self._lag(ours, theirs)
                self._keeps_up = not lag and self._as_of >= since
                if self._keeps_up or time.monotonic() >= deadline:
                    break
                await asyncio.sleep(_POLL)
                theirs = await self._look()
        except Unusable as problem:
            self.streamed_to = None
            return problem
        self.streamed_to = theirs["replayed"] if theirs["receiving"] else None
        return lag

    async def _mark(self) -> Record:
        try:
            async with self._primary.transaction(read_only=True) as tx:
                ours = await tx.row(_PRIMARY)
        except (*RECOVERABLE, Cancelled) as error:
            if _is_lasting(error):
                raise _status_refused("primary", error) from None
            raise Unusable(
                f"the replica cannot be compared with the primary: {describe(error)}"
            ) from None
        if (old := self._ours) and (
            ours["now"] < old["now"] or any(ours[k] != old[k] for k in ("cluster", "timeline"))
        ):
            self._marks.clear()
        self._marks += (ours["flushed"], ours["flushed_by"]), (ours["inserted"], ours["now"])
        self._ours = ours
        return ours

    async def _look(self) -> Record:
        try:
            async with self._standby.transaction(read_only=True, limits=_BRIEFLY) as tx:
                return await self._verified(tx)
        except (ScannerError, *RECOVERABLE) as error:
            raise _problem(error) from None

    async def _verified(self, tx: Transaction) -> Record:
        ours = self._ours
        assert ours is not None
        try:
            theirs = await tx.row(_STANDBY, time_zone=ours["time_zone"])
        except PostgresError as error:
            if _is_lasting(error):
                raise _status_refused("replica", error) from None
            raise
        if theirs["cluster"] != ours["cluster"]:
            raise Refused("the replica belongs to another cluster, and is no standby of this one")
        if theirs["database_oid"] != ours["database_oid"]:
            raise Refused(
                f"the replica URL names another database: {theirs['database']}, "
                f"not {ours['database']}"
            )
        if not theirs["in_recovery"]:
            raise Refused("the replica is no standby: it was promoted, or is the primary itself")
        if theirs["replayed"] is None:
            raise Refused(f"the replica does not say how much WAL it has replayed. {_DO_WITHOUT}")
        if not tx.schema and theirs["search_path"] != ours["search_path"]:
            paths = (", ".join(side["search_path"]) or "nothing" for side in (theirs, ours))
            # A schema that has yet to be replayed looks the same, so this is not refused for good.
            raise Unusable("the replica's search path is {}, and the primary's {}".format(*paths))
        return theirs

    def _time_of(self, theirs: Record) -> datetime:
        reached = (moment for position, moment in self._marks if position <= theirs["replayed"])
        return max([theirs["last_commit"] or EVER, *reached])

    def _lag(self, ours: Record, theirs: Record) -> Unusable | None:
        behind, limit = (ours["now"] - self._as_of).total_seconds(), self._max_lag
        if theirs["replayed"] >= ours["flushed"]:
            return None
        if self._as_of == EVER:
            reason = "the replica is behind, and has replayed no commit since it started"
        elif limit and behind > limit:
            reason = f"the replica is more than {limit:g}s behind"
        else:
            return None
        if theirs["paused"]:
            return Unusable(f"{reason}: its replay is paused")
        return Unusable(reason if theirs["receiving"] else f"{reason}: it is not receiving WAL")

    def _note(self, problem: Unusable | None) -> None:
        if problem and str(problem) != str(self.problem):
            say = log.error if isinstance(problem, Refused) else log.warning
            say("held", profile=None, hold=HOLD, reason=str(problem))
        elif self.problem and not problem:
            log.info("hold lifted", profile=None, hold=HOLD)
        if isinstance(problem, Refused):
            self._standby.close_idle()  # its name may come to mean another server
        self.problem, self._read_at = problem, time.monotonic()


def _is_lasting(error: Exception) -> bool:
    """Whether a server that gave this answer about its WAL would give it again."""
    if not isinstance(error, PostgresError) or isinstance(error, LockNotAvailableError):
        return False
    return state_class(error) not in _PASSING


def _status_refused(server: str, error: Exception) -> Refused:
    return Refused(
        f"the {server} refuses a function that tells how far the replica is behind: "
        f"{describe(error)}. {_DO_WITHOUT}"
    )


def _problem(error: Exception) -> Unusable:
    """Never a DatabaseUnreachable, which would be taken for the primary's."""
    if isinstance(error, Unusable):
        return error
    if isinstance(error, (ConnectionLost, Cancelled, *RECOVERABLE)):
        return Unusable(f"the replica does not answer: {describe(error)}")
    login = error.__context__ and state_class(error.__context__) in _LOGIN_REFUSED
    passing = isinstance(error, DatabaseUnreachable) and not login
    return (Unusable if passing else Refused)(describe(error))
