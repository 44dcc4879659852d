"""Taking sources through one whole sweep, beside any daemons that are running."""

import asyncio
import json
from collections.abc import Sequence
from datetime import datetime

from scanner.db.transaction import Transaction
from scanner.lanes.clock import ClockLane
from scanner.lanes.lane import Status
from scanner.lanes.prune import PruneLane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.retry import RetryLane
from scanner.lanes.source import SourceLane, nothing_to_scan
from scanner.plan.binding import Binding
from scanner.plan.source_option import misfit, named_sources
from scanner.relay.senders import sender_for
from scanner.runner.rechecking import await_verdicts, finish_rechecks, run_due_rechecks
from scanner.runner.relaying import relay_jobs
from scanner.runner.runner import GIVE_WAY, Runner, ShowProgress, Tally
from scanner.store import activity, cursors, journal, marks, rechecks, retries
from scanner.store.page import database_time
from scanner.wording import key_words

_READ_EVERY = 0.25  # seconds of pages, between readings of what other scanners have done
_MOST_ROUNDS = 10
_NAMED = 20


class Sweep:
    def __init__(
        self, runner: Runner, binding: Binding, sources: Sequence[str], show: ShowProgress
    ) -> None:
        self._runner, self._db, self._binding = runner, runner.db, binding
        self._sources, self._show = sources, show
        self._goal: dict[str, int] = {}
        self._first: tuple[datetime, tuple[int, int]] | None = None  # the verdicts at the start
        self.tally = Tally()

    async def prepare(self) -> bool:
        """Says whether it can run."""
        entries = [e.name for e in self._binding.profile.derived if e.name in self._sources]
        if problem := await misfit(self._db, self._binding, entries):
            self.tally.problems.append(f"failed: {problem}")
        else:
            await self.begin()
        return not problem

    async def begin(self) -> None:
        """Note where things stand. A sweep already under way does not count."""
        async with self._db.transaction(read_only=True) as tx:
            self._began = await database_time(tx)
            if self._first is None:
                self._first = self._began, await self._verdicts(tx, self._began)
            for source in self._sources:
                row = await cursors.standing(tx, self._binding.name, source)
                self._goal[source] = row["sweep"] + 1 + row["under_way"]

    async def run_until_clean(self) -> None:
        """Sweep again for as long as a round changes anything, as in a tree or a chain."""
        profile, latest = self._binding.name, []
        for round in range(_MOST_ROUNDS + 1):
            # The journal also has what a daemon did for a round.
            async with self._db.transaction(read_only=True) as tx:
                latest.append(await journal.latest_id(tx, profile, self._sources))
            if self.tally.problems or (round and latest[-1] <= latest[-2]):
                return
            if round < _MOST_ROUNDS:
                await self.begin()
                await self.run()
        # A change goes round a cycle a row at a time, so one round may not show it all.
        sources, halfway = [(profile, name) for name in self._sources], latest[_MOST_ROUNDS // 2]
        async with self._db.transaction(read_only=True) as tx:
            lines = await journal.history(tx, sources, _NAMED * _MOST_ROUNDS, after_id=halfway)
        entries = map(json.loads, lines)
        rows = sorted({f"{e['source']} {key_words(e['key'], e['owner'])}" for e in entries})
        named = "; ".join(rows[:_NAMED]) + ("; and more" if rows[_NAMED:] else "")
        self.tally.problems.append(
            f"still changing after {_MOST_ROUNDS} rounds, as in a cycle: {named}"
        )

    async def run(self) -> None:
        while (await self._runner.insist(ClockLane(self._db, self._binding), held=False)).examined:
            pass
        for source in self._sources:
            if self._binding.profile.source(source).watch:
                # First, or the sweep would mend the drift before its cause could be blamed.
                await run_due_rechecks(self._runner, self._binding, source, self.tally)
            if problem := await self._sweep(source):
                self.tally.problems.append(f"{source} {problem}")
            else:
                await finish_rechecks(self._runner, self._binding, source, self.tally)
        await self._try_retries()
        if not self._binding.tenant:  # the tenants' jobs are relayed together, after the last
            await relay_jobs(self._runner, self._binding, self.tally)
        prune = PruneLane(self._db, self._binding, owed=True, settings=self._runner.settings)
        while (await self._runner.insist(prune, held=False)).examined:
            pass
        async with self._db.transaction(read_only=True) as tx:
            profile, tally = self._binding.name, self.tally
            waiting = await rechecks.waiting(tx, profile, self._sources)
            tally.undelivered = await retries.count(tx, profile) + waiting.failing
            tally.settling = waiting.settling
            tally.skipped = await marks.count_skipped(tx, profile, self._sources)
            tally.reported = await marks.count_reported(tx, profile, self._sources)

    async def verify(self) -> None:
        """Wait for the verdicts on what has been repaired, also by a daemon, and count them."""
        binding, tally = self._binding, self.tally
        if self._first is None:
            return
        if RecheckLane.serves(binding.profile):
            await await_verdicts(self._runner, binding, self._sources, tally)
        began, before = self._first
        async with self._db.transaction(read_only=True) as tx:
            healed, unhealed = await self._verdicts(tx, began)
            for name in self._sources if tally.enqueued or tally.covered else ():
                requests = binding.profile.action_of(binding.profile.source(name)) == "request"
                tally.unverified += [name] * (requests and not await binding.is_verified(tx, name))
        tally.verdicts = healed - before[0], unhealed - before[1]

    async def _verdicts(self, tx: Transaction, since: datetime) -> tuple[int, int]:
        return await activity.verdicts(tx, self._binding.name, self._sources, since)

    async def _sweep(self, source: str) -> str | None:
        binding = self._binding
        lane = SourceLane(self._db, binding, eager=True, only=source)
        while True:
            async with self._db.transaction(read_only=True) as tx:
                row = await cursors.standing(tx, binding.name, source)
            # Another scanner may have been opening a sweep, uncommitted, when we began.
            ours = row["last_started_at"] is not None and row["last_started_at"] >= self._began
            done = row["sweep"] >= self._goal[source] and ours
            examined = row["sweep_examined"] if done or row["under_way"] else 0
            expected = examined if done else row["sweep_expected"]
            self._show(f"{binding.name}/{source}", examined, expected)
            if done:
                return None
            if row["why_paused"] is not None:
                return f"is paused{row['why_paused']}"
            busy = 0.0
            while busy < _READ_EVERY:
                result = await self._runner.insist(lane)
                self.tally.add(result)
                self.tally.examined += result.examined
                if result.status is not Status.OK or result.finished_sweep:
                    break
                busy += result.seconds
            if result.status is Status.FAILED:
                return f"failed: {result.error}"
            if result.status is Status.IDLE:
                async with self._db.transaction(read_only=True) as tx:
                    if await nothing_to_scan(tx, binding):
                        return None
                await asyncio.sleep(GIVE_WAY)

    async def _try_retries(self) -> None:
        # One that fails again falls due after this moment, so each gets one attempt.
        async with self._db.transaction(read_only=True) as tx:
            lane = RetryLane(self._db, self._binding, due_by=await database_time(tx))
        while (result := await self._runner.insist(lane)).status is Status.OK:
            self.tally.add(result)
        if result.status is Status.FAILED:
            self.tally.problems.append(f"retries failed: {result.error}")
        elif result.status is Status.PAUSED and not self.tally.problems:
            self.tally.problems.append("is paused")


async def sweep_all(
    runner: Runner,
    bindings: Sequence[Binding],
    sources: Sequence[str],
    show: ShowProgress,
    *,
    until_clean: bool = False,
    verify: bool = False,
) -> dict[Binding, Tally]:
    """A mistake in any entry or relay is raised before any write. A tenant's is its own problem."""
    named = named_sources(bindings, sources)
    sweeps, roots = {}, []
    for binding in bindings:
        names = [name for name in binding.profile.source_names if name in named or not sources]
        if sources and not names:
            continue
        if not binding.tenant:
            sender_for(binding.profile)
        if binding.is_root:
            roots.append(binding)
        else:
            sweeps[binding] = Sweep(runner, binding, names, show)
    own = [one for binding, one in sweeps.items() if not binding.tenant]
    for one in own:
        await one.prepare()
    for one in sweeps.values():
        if one in own or await one.prepare():
            await (one.run_until_clean() if until_clean else one.run())
    tallies = {binding: one.tally for binding, one in sweeps.items()}
    for root in roots:
        await relay_jobs(runner, root, tallies.setdefault(root, Tally()))
    for one in sweeps.values() if verify else ():
        await one.verify()
    return tallies
