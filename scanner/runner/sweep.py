"""Taking sources through one whole sweep, beside any daemons that are running."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from scanner.db.sql import Sql
from scanner.db.transaction import Limits, Transaction
from scanner.lanes.clock import ClockLane
from scanner.lanes.inbox import InboxLane
from scanner.lanes.lane import Lane
from scanner.lanes.prune import PruneLane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.retry import RetryLane
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.relay.senders import sender_for
from scanner.runner.rechecking import await_verdicts, finish_rechecks, run_due_rechecks
from scanner.runner.relaying import relay_jobs
from scanner.runner.runner import Runner, ShowProgress
from scanner.runner.source_option import misfit, named_sources
from scanner.runner.source_sweep import SourceSweep
from scanner.runner.tally import Tally
from scanner.store import (
    activity,
    cursors,
    future_times,
    journal,
    marks,
    pruning,
    rechecks,
    retries,
)
from scanner.store.due_work import END_OF_TIME, ask_each
from scanner.store.page import Status, database_time
from scanner.wording import key_words

_MOST_ROUNDS = 10
_MOST_LEVELS = 100  # of orphans of orphans
_NAMED = 20
_NOT_RESUMING = "a sweep is under way, and a whole one will follow it; --resume only finishes it"
_PATIENT = Limits(statement=60)  # for reading the control tables about every tenant


class Sweep:
    """Of one profile: its one binding, or its tenants, which go through each step together."""

    def __init__(
        self,
        runner: Runner,
        bindings: Sequence[Binding],
        sources: Sequence[str],
        show: ShowProgress,
        resume: bool = False,
    ) -> None:
        self._resume = resume  # until a round has run
        self._runner, self._db, self._sources, self._show = runner, runner.db, sources, show
        self.tallies = {binding: Tally() for binding in bindings}
        self._going = [*bindings]
        self._sweeps: dict[str, SourceSweep] = {}
        self._first: tuple[datetime, dict[Binding, tuple[int, int]]] | None = None

    async def prepare(self, *, verify: bool) -> None:
        """Look the entries up. Once they fit a tenant, another's faults are left to its pages."""
        for binding in [*self._going]:
            if not (problems := await self._misfits(binding)):
                break
            self.tallies[binding].problems.append(f"failed: {next(iter(problems.values()))}")
            self._going.remove(binding)
            async with self._db.transaction() as tx:
                for source, problem in problems.items():
                    await cursors.note_failure(tx, binding.name, source, problem)
        await self._begin()
        if verify:
            async with self._db.transaction(read_only=True, limits=_PATIENT) as tx:
                verdicts = {b: await self._verdicts(tx, b, self._began) for b in self._going}
            self._first = self._began, verdicts

    async def _misfits(self, binding: Binding) -> dict[str, str]:
        planned = (*binding.profile.derived, *binding.profile.rules)
        entries = [entry.name for entry in planned if entry.name in self._sources]
        if not await misfit(self._db, binding, entries):
            return {}
        problems = {name: await misfit(self._db, binding, [name]) for name in entries}
        return {name: problem for name, problem in problems.items() if problem}

    async def _begin(self) -> None:
        async with self._db.transaction(read_only=True) as tx:
            self._began = await database_time(tx)
            for source in self._sources:
                sweep = SourceSweep(self._runner, source, self.tallies, self._show, self._began)
                await sweep.note_where_it_stands(tx, self._going)
                self._sweeps[source] = sweep

    def _take_up_what_was_left(self) -> None:
        """Sources go in order, so a stopped command had finished those above its last one."""
        left = [name for name in self._sources if self._sweeps[name].under_way]
        if left and self._resume:
            for name in self._sources[: self._sources.index(left[-1]) + 1]:
                self._sweeps[name].resume()
        elif left:
            log.info(_NOT_RESUMING, profile=self._going[0].profile.name, sources=left)
        self._resume = False

    async def run_until_clean(self) -> None:
        """Sweep again for as long as a round changes anything, as in a tree or a chain.

        Removing orphans cannot go round in a cycle, so it may take more rounds.
        """
        latest: dict[Binding, int] = {}
        of_values: dict[Binding, list[int]] = {binding: [] for binding in self._going}
        # The part of a round that is resumed cannot show that a whole one changes nothing.
        first_whole = int(self._resume and any(s.under_way for s in self._sweeps.values()))
        for round in range(_MOST_LEVELS + 1):
            going, self._going = self._going, []
            for binding, (newest, value) in (await self._latest_writes(going)).items():
                changes = of_values[binding]
                changes += [] if value in changes else [value]
                clean = round > first_whole and newest <= latest[binding]
                if self.tallies[binding].problems or clean:
                    continue
                latest[binding] = newest
                if len(changes) > _MOST_ROUNDS:
                    # A change goes round a cycle a row at a time, so one round may not show it all.
                    await self._name_the_cycle(binding, after_id=changes[_MOST_ROUNDS // 2])
                elif round == _MOST_LEVELS:
                    self.tallies[binding].problems.append(
                        f"still finding orphans after {_MOST_LEVELS} rounds: run it again"
                    )
                else:
                    self._going.append(binding)
            if not self._going:
                return
            await self._begin()
            await self.run()

    async def _latest_writes(self, bindings: Sequence[Binding]) -> dict[Binding, tuple[int, int]]:
        """The journal's last id, and its last that is no reference's. It has a daemon's too."""
        latest = {}
        async with self._db.transaction(read_only=True, limits=_PATIENT) as tx:
            for binding in bindings:
                references = {entry.name for entry in binding.profile.references}
                newest = value = await journal.latest_id(tx, binding.name, self._sources)
                if references:
                    others = [name for name in self._sources if name not in references]
                    value = await journal.latest_id(tx, binding.name, others)
                latest[binding] = newest, value
        return latest

    async def _name_the_cycle(self, binding: Binding, after_id: int) -> None:
        sources = [(binding.name, name) for name in self._sources]
        async with self._db.transaction(read_only=True) as tx:
            lines = await journal.history(tx, sources, _NAMED * _MOST_ROUNDS, after_id=after_id)
        entries = map(json.loads, lines)
        rows = sorted({f"{e['source']} {key_words(e['key'], e['owner'])}" for e in entries})
        named = "; ".join(rows[:_NAMED]) + ("; and more" if rows[_NAMED:] else "")
        self.tallies[binding].problems.append(
            f"still changing after {_MOST_ROUNDS} rounds, as in a cycle: {named}"
        )

    async def run(self) -> None:
        if not self._going:
            return
        self._take_up_what_was_left()
        runner, tallies, profile = self._runner, self.tallies, self._going[0].profile
        for binding in await self._those(future_times.any_ahead(profile)):
            await runner.finish(ClockLane(self._db, binding), held=False)
        for source in self._sources:
            # First, or the sweep would mend the drift before its cause could be blamed.
            watched = profile.source(source).watch
            for binding in await self._with_work(source, RecheckLane, InboxLane) if watched else ():
                await run_due_rechecks(runner, binding, source, tallies[binding])
            failed = await self._sweeps[source].run(self._going)
            for binding in await self._with_work(source, RecheckLane, InboxLane):
                if binding not in failed:
                    await finish_rechecks(runner, binding, source, tallies[binding])
        for binding in (b for b in self._going if tallies[b].held and not tallies[b].problems):
            for source in self._sources[:-1]:  # it may have waited for an entry further down
                await finish_rechecks(runner, binding, source, tallies[binding])
        for binding in await self._with_work(None, RetryLane):
            await self._try_retries(binding)
        if not profile.schemas:  # tenants' jobs are relayed together, at the end
            await relay_jobs(runner, self._going[0], tallies[self._going[0]])
        for binding in self._going:
            tally = tallies[binding]
            tally.undelivered, tally.settling, tally.skipped, tally.reported = 0, 0, 0, {}
            tally.changing, tally.restless, tally.held = [], 0, 0
        for binding in await self._those(pruning.any_records(runner.settings.journal_keep)):
            await self._prune_and_count(binding)
        await self._count_not_compared()

    async def _count_not_compared(self) -> None:
        """The cursors have it, since a daemon may have run some of the pages."""
        tallies = {binding.name: self.tallies[binding] for binding in self._going}
        async with self._db.transaction(read_only=True, limits=_PATIENT) as tx:
            rows = await cursors.not_compared(tx, list(tallies), self._sources)
        for tally in tallies.values():
            tally.not_compared = {}
        for name, source, count in rows:
            tallies[name].not_compared[source] = count

    async def _those(self, question: Sql) -> list[Binding]:
        """The bindings that a step has work for. One alone takes the step without asking."""
        if len(self._going) < 2:
            return self._going
        async with self._db.transaction(read_only=True, limits=_PATIENT) as tx:
            rows = await ask_each(tx, [binding.name for binding in self._going], question)
        names = {name for name, yes in rows if yes}
        return [binding for binding in self._going if binding.name in names]

    async def _with_work(self, source: str | None, *kinds: type[Lane[Any]]) -> list[Binding]:
        """The bindings for which any of these lanes has work, now or later."""
        lane = kinds[0](self._db, self._going[0], only=source, due_by=END_OF_TIME)
        answers = (Sql.concat("(", kind.due, ")") for kind in kinds if kind.due)
        return await self._those(
            lane.asking().into(Sql.concat("select ", Sql.join(" or ", answers)))
        )

    async def _try_retries(self, binding: Binding) -> None:
        # One that fails again falls due after this moment, so each gets one attempt.
        async with self._db.transaction(read_only=True) as tx:
            lane = RetryLane(self._db, binding, due_by=await database_time(tx))
        tally = self.tallies[binding]
        result = await self._runner.finish(lane, tally)
        if result.status is Status.FAILED:
            tally.problems.append(f"retries failed: {result.error}")
        elif result.status is Status.PAUSED and not tally.problems:
            tally.problems.append("is paused")

    async def _prune_and_count(self, binding: Binding) -> None:
        prune = PruneLane(self._db, binding, owed=True, settings=self._runner.settings)
        async for result in self._runner.pages(prune, held=False):
            prune.notice(result)
        async with self._db.transaction(read_only=True) as tx:
            profile, tally = binding.name, self.tallies[binding]
            waiting = await rechecks.waiting(tx, profile, self._sources)
            tally.undelivered = await retries.count(tx, profile) + waiting.failing
            tally.settling, tally.changing = waiting.settling, waiting.changing
            tally.restless, tally.held = waiting.restless, waiting.held
            tally.skipped = await marks.count_skipped(tx, profile, self._sources)
            tally.reported = await marks.count_reported(tx, profile, self._sources)

    async def verify(self) -> None:
        """Wait for the verdicts on what has been repaired, also by a daemon, and count them."""
        assert self._first is not None
        began, earlier = self._first
        for binding, before in earlier.items():
            profile, tally = binding.profile, self.tallies[binding]
            if RecheckLane.serves(profile):
                await await_verdicts(self._runner, binding, self._sources, tally)
            async with self._db.transaction(read_only=True) as tx:
                healed, unhealed = await self._verdicts(tx, binding, began)
                for name in self._sources if tally.enqueued or tally.covered else ():
                    asks = profile.action_of(profile.source(name)) == "request"
                    if asks and not await binding.lookups.is_verified(tx, name):
                        tally.unverified.append(name)
            tally.verdicts = healed - before[0], unhealed - before[1]

    async def _verdicts(
        self, tx: Transaction, binding: Binding, since: datetime
    ) -> tuple[int, int]:
        return await activity.verdicts(tx, binding.name, self._sources, since)


async def sweep_all(
    runner: Runner,
    bindings: Sequence[Binding],
    sources: Sequence[str],
    show: ShowProgress,
    *,
    until_clean: bool = False,
    verify: bool = False,
    resume: bool = False,
) -> dict[Binding, Tally]:
    """A mistake in any entry or relay is raised before any write. A tenant's is its own problem."""
    named, chosen = named_sources(bindings, sources), {}
    for own in (binding for binding in bindings if not binding.tenant):
        names = [name for name in own.profile.source_names if name in named or not sources]
        if names or not sources:
            sender_for(own.profile)
            its = [b for b in bindings if b.profile is own.profile and not b.is_root]
            chosen[own] = Sweep(runner, its, names, show, resume)
            await chosen[own].prepare(verify=verify)
    tallies: dict[Binding, Tally] = {}
    for own, one in chosen.items():
        await (one.run_until_clean() if until_clean else one.run())
        tallies |= one.tallies
        if own.is_root:
            await relay_jobs(runner, own, tallies.setdefault(own, Tally()))
    for one in chosen.values() if verify else ():
        await one.verify()
    return tallies
