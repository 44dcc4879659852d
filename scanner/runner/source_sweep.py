"""Taking one source through one whole sweep, in each of some bindings, beside any daemons."""

import asyncio
import time
from collections.abc import Collection, Mapping
from datetime import datetime

from asyncpg import Record

from scanner.db.transaction import Transaction
from scanner.lanes.source import SourceLane, SourceResult, nothing_to_scan
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.profile.schemas import name_fields
from scanner.profile.sources import FIRST_WAIT
from scanner.runner.rechecking import run_due_rechecks
from scanner.runner.runner import GIVE_WAY, Runner, ShowProgress
from scanner.runner.tally import Tally
from scanner.store import cursors
from scanner.store.page import Status

_READ_EVERY = 0.25  # seconds of pages, between readings of what other scanners have done
_LOOK_EVERY = FIRST_WAIT  # seconds of a careful sweep, between runs of its rechecks
_SWEEPING_SHARE = 4  # times as long as such a run, so that many findings do not starve the sweep
_NOT_RESUMED = (
    "since it began, the source has changed or its rows have been put in doubt, as by an undo. "
    "A whole sweep is needed"
)


class SourceSweep:
    """A sweep counts if it ran this definition and began after `began`, whoever ran its pages.

    After `resume`, so does the one that an earlier command began.
    """

    def __init__(
        self,
        runner: Runner,
        source: str,
        tallies: Mapping[Binding, Tally],
        show: ShowProgress,
        began: datetime,
    ) -> None:
        self._runner, self._db, self._source = runner, runner.db, source
        self._tallies, self._show, self._began = tallies, show, began
        self._goal: dict[str, int] = {}  # each binding's count of sweeps, once one that counts ends
        self._stood: dict[str, Record] = {}  # each binding's cursor, when the command began
        self._resumed: set[str] = set()
        self._next_look: dict[Binding, float] = {}

    async def note_where_it_stands(self, tx: Transaction, bindings: Collection[Binding]) -> None:
        self._stood = await self._progress(tx, bindings)
        for name, row in self._stood.items():
            self._goal[name] = row["sweep"] + (2 if row["under_way"] else 1)

    @property
    def under_way(self) -> bool:
        return any(row["under_way"] for row in self._stood.values())

    def resume(self) -> None:
        """Count each binding's latest sweep, finished or not, unless it could not vouch."""
        for name, row in self._stood.items():
            about = log.bind(**name_fields(name), source=self._source)
            if row["stands"] and row["under_way"]:
                self._goal[name] = row["sweep"] + 1
                about.info("resuming the sweep", done=row["sweep_examined"])
            elif row["stands"] and row["vouches"]:
                self._goal[name] = row["sweep"]
                about.info("already swept", finished_at=row["last_finished_at"].isoformat())
            else:
                if row["under_way"]:
                    about.warning("cannot resume the sweep", reason=_NOT_RESUMED)
                continue
            self._resumed.add(name)

    async def run(self, bindings: Collection[Binding]) -> set[Binding]:
        """Tenants take turns, so a large or held one stops no other. Gives those that failed."""
        lanes = {binding: self._lane(binding) for binding in bindings}
        failed = set()
        while lanes:
            async with self._db.transaction(read_only=True) as tx:
                rows = await self._progress(tx, lanes)
            any_waits = False
            for binding, lane in [*lanes.items()]:
                row, problem = rows[binding.name], None
                if done := self._is_done(binding, row):
                    del lanes[binding]
                    continue
                _claim_a_turn(lane, row)
                if row["why_paused"] is not None:
                    problem = f"is paused{row['why_paused']}"
                elif len(lanes) > 1 and await self._runner.holds.stop(lane):
                    any_waits = True
                elif (result := await self._take_turn(lane)).status is Status.FAILED:
                    problem = f"failed: {result.error}"
                elif result.status is Status.IDLE:
                    async with self._db.transaction(read_only=True) as tx:
                        done = await nothing_to_scan(tx, binding)
                    any_waits = any_waits or not done
                elif self._has_finished(binding, result):
                    done = True
                elif not await self._second_looks(binding):
                    failed.add(binding)
                    done = True
                if problem:
                    self._tallies[binding].problems.append(f"{self._source} {problem}")
                    failed.add(binding)
                if done or problem:
                    del lanes[binding]
            if any_waits:
                await asyncio.sleep(GIVE_WAY)
        return failed

    async def _progress(self, tx: Transaction, bindings: Collection[Binding]) -> dict[str, Record]:
        if not bindings:
            return {}
        definition = next(iter(bindings)).profile.definitions[self._source]
        return await cursors.progress(tx, [b.name for b in bindings], self._source, definition)

    def _lane(self, binding: Binding) -> SourceLane:
        # This source may be built on what an earlier one wrote, so a replica must have that too.
        tally = self._tallies[binding]
        since = None if tally.written or tally.enqueued else self._began
        return SourceLane(
            self._db, binding, eager=True, only=self._source, since=since, preempts_before=None
        )

    async def _take_turn(self, lane: SourceLane) -> SourceResult:
        tally, busy = self._tallies[lane.binding], 0.0
        async for result in self._runner.pages(lane):
            tally.add(result)
            tally.examined += result.examined
            busy += result.ran.seconds
            if (at := result.cursor) and not result.finished_sweep:  # holds can make a turn long
                self._show_progress(lane.binding, at.sweep_examined, at.sweep_expected)
            if result.finished_sweep or busy >= _READ_EVERY:
                break
        return result

    async def _second_looks(self, binding: Binding) -> bool:
        """A careful fuse can then stop a wrong formula's sweep early. False if it has stopped."""
        now = time.monotonic()
        due = self._next_look.setdefault(binding, now + _LOOK_EVERY)
        if not binding.profile.source(self._source).careful or now < due:
            return True
        going = await run_due_rechecks(self._runner, binding, self._source, self._tallies[binding])
        took = time.monotonic() - now
        self._next_look[binding] = now + took + max(_LOOK_EVERY, _SWEEPING_SHARE * took)
        return going

    def _is_done(self, binding: Binding, row: Record) -> bool:
        done = self._counts(binding, row["sweep"], row["vouches"], row["last_started_at"])
        examined = row["sweep_examined"] if done or row["under_way"] else 0
        self._show_progress(binding, examined, examined if done else row["sweep_expected"])
        return done

    def _has_finished(self, binding: Binding, result: SourceResult) -> bool:
        """By its own page, since another definition may begin before the cursor is read again."""
        end = result.cursor
        if not (end and result.finished_sweep):
            return False
        self._show_progress(binding, end.sweep_examined, end.sweep_examined)
        return self._counts(binding, end.sweep, end.vouches, end.sweep_started_at)

    def _counts(self, binding: Binding, sweeps: int, ours: bool, began: datetime | None) -> bool:
        # Another scanner may have been opening a sweep, uncommitted, when we began.
        in_time = binding.name in self._resumed or (began is not None and began >= self._began)
        return bool(ours and in_time and sweeps >= self._goal[binding.name])

    def _show_progress(self, binding: Binding, examined: int, expected: int) -> None:
        self._show(f"{binding.name}/{self._source}", examined, expected)


def _claim_a_turn(lane: SourceLane, row: Record) -> None:
    """Another definition's sweep is taken over at first, and again after each that has finished.

    In between it is waited for, so that two commands never keep undoing each other's progress.
    """
    finished = row["last_finished_at"]
    if not lane.preempts_before or (finished and finished > lane.preempts_before):
        lane.preempts_before = row["clock"]
