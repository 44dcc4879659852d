"""The fuse of a careful source, which is judged before the first write.

It counts only findings that have settled, since an application that is merely late has many that
never do. Those are known one page at a time. So each test has three answers: too many have settled,
and it blows; even all that are still settling would fit, and a finding goes through; or it waits.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from scanner.check.places import NEIGHBOURS
from scanner.check.rules import RuleCheck
from scanner.db.failures import RECOVERABLE, is_fault_of_a_row
from scanner.findings.blowing import blow
from scanner.findings.resuming import after_a_resume, is_allowed
from scanner.findings.sighting import Look, Sighting
from scanner.plan.walking import key_before_the_last
from scanner.profile.sources import CAREFUL_FEW, Fuse
from scanner.store import fuses
from scanner.store.fuses import Allowed, Stored
from scanner.store.page import Page
from scanner.store.rechecks import FoundBy

_MOST_WATCHED = 1000
_FEWEST_TO_TELL = 4 * CAREFUL_FEW  # rows, for a formula too slow for a thousand in one statement


@dataclass(frozen=True)
class Judgement:
    held: set[str] = field(default_factory=set)  # subjects
    blown: str | None = None  # the reason


class _Blown(Exception):
    """Its text says which limit has been passed."""


async def judge_fuse(
    page: Page, look: Look, fuse: Fuse, settled: Sequence[Sighting], wait: timedelta
) -> Judgement:
    """These would be written or requested now. The page's other findings have been filed."""
    name = look.source.name
    before = await fuses.read(page, name)
    stored, allowed = after_a_resume(before, fuse, settled)
    asking = [sighting for sighting in settled if not is_allowed(sighting, allowed)]
    trial = _Trial(page, look, fuse, stored, allowed, wait)
    try:
        await trial.judge(asking)
    except _Blown as limit:
        reason = await blow(page, look, stored, str(limit), settled)
        return Judgement({sighting.finding.subject for sighting in settled}, reason)
    stored = trial.stored
    if fuse.number is not None:
        passed = [each for each in asking if each.is_drift and not trial.holds(each)]
        stored = stored._replace(counted=stored.counted + len(passed))
    if stored != before:
        fuses.save(page, name, stored)
    return Judgement(trial.held)


@dataclass
class _Trial:
    """Each test raises _Blown, or adds to `held`."""

    page: Page
    look: Look
    fuse: Fuse
    stored: Stored
    allowed: Allowed
    wait: timedelta
    held: set[str] = field(default_factory=set)
    _crowded_at_the_end: bool | None = None

    async def judge(self, settled: Sequence[Sighting]) -> None:
        drift = [sighting for sighting in settled if sighting.is_drift]
        if settled and not self.stored.accepted:
            await self._new_definition(settled, len(drift))
        if drift and self.fuse.number is not None:
            await self._number(drift, self.fuse.number)
        if swept := [sighting for sighting in drift if sighting.behind.place is not None]:
            await self._surge(swept)
        if drift and self.look.source.watch:
            await self._watched(drift)
        await self._unseen_surge(drift)

    def holds(self, sighting: Sighting) -> bool:
        return sighting.finding.subject in self.held

    async def _new_definition(self, settled: Sequence[Sighting], drift: int) -> None:
        """A sweep or a sample with few enough findings accepts it without coming here."""
        if swept_at := self.stored.swept_at:
            rows = self.stored.table_rows
            limit = (
                f"over {self.fuse.share:g}% of the table's {rows:,} rows differ from a definition "
                "that is new or has changed"
            )
            full_since = await self._crowd(self.fuse.most_among(rows) - drift, limit)
            horizon = max(swept_at, min(map(self._horizon, settled)))
            if not full_since or full_since > horizon:
                self.stored = self.stored._replace(accepted=True)
                return
        self._hold(settled)

    async def _number(self, drift: Sequence[Sighting], number: int) -> None:
        """Only the end of its sweep shows how many there are beside a sweep's finding."""
        stored = self.stored
        limit = f"there are more findings in one sweep than max_findings ({number:,})"
        full_since = await self._crowd(number - stored.counted - len(drift), limit)
        for sighting in drift:
            horizon, sweep = self._horizon(sighting), sighting.behind.sweep
            if sweep == stored.sweep - 1 and stored.last_finished_at:
                horizon = max(horizon, stored.last_finished_at)
            if self._is_of_this_sweep(sighting) or (full_since and full_since <= horizon):
                self._hold([sighting])

    async def _watched(self, drift: Sequence[Sighting]) -> None:
        """A watch and a sweep may each have a part of one surge: the rows that it came to first."""
        watched = [each for each in drift if each.behind.found_by is FoundBy.WATCH]
        rows = self.stored.rows
        share = self.fuse.most_among(rows)
        most = min(share, _MOST_WATCHED)
        limit = f"watched changes have left over {most:,} findings at once, in {rows:,} rows"
        self._hold_since(await self._crowd(most - len(watched), limit, watched=True), drift)
        if not watched:
            return
        limit = f"over {share:,} findings are waiting at once, in {rows:,} rows"
        self._hold_since(await self._crowd(share - len(watched), limit), watched)
        # Changes that came just after its own may be part of the same surge.
        if unseen_since := await fuses.changes_waiting_since(self.page, self.look.source.name):
            self._hold_since(unseen_since + self.wait / 2, watched)

    async def _surge(self, swept: Sequence[Sighting]) -> None:
        stored, own = self.stored, sorted(_place(sighting) for sighting in swept)
        sweep = max(sighting.behind.sweep or 0 for sighting in swept)
        name = self.look.source.name
        near = await fuses.neighbours(self.page, name, self.allowed, _around(own), sweep)
        settled = sorted([*own, *(each.place for each in near if each.settled)])
        every = sorted([*own, *(each.place for each in near)])
        # A table may have grown, so only a sweep that has ended shows that it is small.
        ended = [sighting for sighting in swept if not self._is_of_this_sweep(sighting)]
        span = min(NEIGHBOURS, stored.rows) if ended else NEIGHBOURS
        most = self.fuse.most_among(span)
        limit = f"over {self.fuse.share:g}% of {span:,} neighbouring rows differ"
        if _crowded(settled, most):
            raise _Blown(limit)
        starts = _crowded(every, most)
        for sighting in swept:
            place = _place(sighting)
            unswept = self._is_of_this_sweep(sighting) and stored.examined < place + NEIGHBOURS - 1
            if unswept or bisect_right(starts, place - NEIGHBOURS) < bisect_right(starts, place):
                self._hold([sighting])

        # A surge that began as the sweep was ending has spread to rows that it had just passed.
        last = [each for each in ended if _place(each) > stored.rows - NEIGHBOURS]
        if _among_the_last(every, stored.rows) <= CAREFUL_FEW:
            last = [each for each in last if _place(each) > stored.rows - CAREFUL_FEW]
        if last and await self._end_is_crowded():
            if _among_the_last(settled, stored.rows) > CAREFUL_FEW:
                raise _Blown(limit)
            self._hold(last)

    async def _unseen_surge(self, drift: Sequence[Sighting]) -> None:
        """A finding that has changed since it was found may be all that is known of a surge."""
        changed = [each for each in drift if each.has_changed and not self.holds(each)]
        if changed and await self._end_is_crowded():
            self._hold(changed)

    async def _end_is_crowded(self) -> bool:
        """Whether too many of the table's last rows differ now. They may only be late."""
        if self._crowded_at_the_end is None:
            self._crowded_at_the_end = await self._look_at_the_end()
        return self._crowded_at_the_end

    async def _look_at_the_end(self) -> bool:
        """A look that meets a lock or runs out of time rules nothing out."""
        for rows in (NEIGHBOURS, _FEWEST_TO_TELL):
            try:
                async with self.page.tx.savepoint():
                    return await self._too_many_among_the_last(rows)
            except RECOVERABLE as error:
                if is_fault_of_a_row(error):  # the sweep reports that, and it is no sign of a surge
                    return False
        return True

    async def _too_many_among_the_last(self, rows: int) -> bool:
        """Findings that are only reported do not count, since they stay."""
        tx, check, source = self.page.tx, self.look.check, self.look.source
        if isinstance(check, RuleCheck):
            start = await check.key_before_the_last(tx, rows)
        else:
            start = await key_before_the_last(tx, check.key, rows)
        if not (end := await check.watermark(tx)):
            return False
        seen = await check.examine(tx, start, end, rows, NEIGHBOURS)
        action_for = self.page.binding.profile.action_for
        actions = [action_for(source, each.kind, each.guarded) for each in seen.findings]
        return len(actions) - actions.count("report") > self.fuse.most_among(seen.counted)

    async def _crowd(self, room: int, limit: str, *, watched: bool = False) -> datetime | None:
        """Since when the stored findings that are still settling would not all fit in the room."""
        name = self.look.source.name
        crowd = await fuses.crowd(self.page, name, self.allowed, room, watched=watched)
        if crowd.settled > room:
            raise _Blown(limit)
        return crowd.full_since

    def _horizon(self, sighting: Sighting) -> datetime:
        """It waits only for findings that began by then, or a busy application would starve it."""
        return (sighting.behind.began_at or self.page.now) + self.wait

    def _is_of_this_sweep(self, sighting: Sighting) -> bool:
        return self.stored.under_way and sighting.behind.sweep == self.stored.sweep

    def _hold_since(self, full_since: datetime | None, sightings: Sequence[Sighting]) -> None:
        if full_since:
            self._hold([each for each in sightings if full_since <= self._horizon(each)])

    def _hold(self, sightings: Sequence[Sighting]) -> None:
        self.held.update(sighting.finding.subject for sighting in sightings)


def _place(sighting: Sighting) -> int:
    return sighting.behind.place or 0


def _among_the_last(places: Sequence[int], rows: int) -> int:
    return len(places) - bisect_right(places, rows - NEIGHBOURS)


def _around(places: Sequence[int]) -> list[range]:
    """The places that are neighbours of any of these sorted ones, as stretches that do not meet."""
    stretches: list[range] = []
    for place in places:
        start = place - NEIGHBOURS + 1
        if stretches and start <= stretches[-1].stop:
            start = stretches.pop().start
        stretches.append(range(start, place + NEIGHBOURS))
    return stretches


def _crowded(places: Sequence[int], most: int) -> list[int]:
    """Those of these sorted places that begin a run of neighbouring rows with too many of them."""
    return [
        place
        for n, place in enumerate(places)
        if bisect_left(places, place + NEIGHBOURS) - n > most
    ]
