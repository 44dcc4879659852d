"""The apply page: write the next rows of a plan, if they are still as the plan has them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from scanner.check.declared import DeclaredCheck
from scanner.check.step import check_of
from scanner.db.isolation import Failure
from scanner.delivery.writes import MOST_ROWS, write_rows
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.plan.declared import Declared
from scanner.profile.sources import Derived
from scanner.store import activity, doubts
from scanner.store.page import Page, Status, Stop, open_page

_MOST_CHARACTERS = 4_000_000  # of one page's rows


@dataclass(frozen=True)
class ApplyResult(Result):
    written: int = 0
    right: int = 0  # already
    left: Sequence[tuple[str, Failure]] = ()  # each row's change, and why it was not made


@dataclass(eq=False, kw_only=True)
class ApplyLane(Lane[ApplyResult]):
    entry: Derived
    plan: str  # its id
    changes: Iterator[str]  # as `Row.change` gives them
    _waiting: list[str] = field(default_factory=list)  # taken from those, and not yet answered
    _most: int = MOST_ROWS

    kind, result = "apply", ApplyResult

    async def work(self, sizes: Sizes, now: datetime | None) -> ApplyResult:
        size = min(sizes(None), self._most)
        if not (batch := self._next_batch(size)):
            raise Stop(Status.IDLE)
        async with open_page(self.db, self.binding, now) as page:
            await page.lock_delivery()
            answers = await self._write(page, batch)

        failures = {change: why for change, why in answers.items() if isinstance(why, Failure)}
        # A page that runs out of time, or of attempts, leaves the rest to a smaller one.
        unreached = [change for change, why in failures.items() if not why.attempted and batch[1:]]
        for change in unreached:
            del failures[change]
        self._waiting[: len(batch)] = unreached
        self._most = len(batch) // 2 if unreached else min(2 * self._most, MOST_ROWS)
        return ApplyResult(
            Status.OK,
            size,
            len(batch),
            written=sum(isinstance(answer, str) for answer in answers.values()),
            right=sum(answer is None for answer in answers.values()),
            left=list(failures.items()),
        )

    def _next_batch(self, size: int) -> list[str]:
        waiting, characters = self._waiting, sum(map(len, self._waiting))
        while len(waiting) < size and characters < _MOST_CHARACTERS:
            if (change := next(self.changes, None)) is None:
                break
            waiting.append(change)
            characters += len(change)
        return waiting[:size]

    async def _write(self, page: Page, batch: Sequence[str]) -> dict[str, str | Failure | None]:
        check = await check_of(page.tx, self.binding, self.entry)
        assert isinstance(check, DeclaredCheck)
        async with check.reading(page.tx):  # it learns whether indexes serve the formula
            pass
        by_key = {check.key.stored(json.loads(change)["key"]): change for change in batch}
        answers, doubted = await write_rows(
            page, check.comparison, [list(by_key)], by_key, indexed=check.indexed, plan=self.plan
        )
        if actions := [answer for answer in answers.values() if isinstance(answer, str)]:
            activity.record(page, self.entry.name, 0, 0 if doubted else len(actions), [])
            _doubt(page, check.plan, rows="insert" in actions or "delete" in actions)
        return {by_key[key]: answer for key, answer in answers.items()}


def _doubt(page: Page, plan: Declared, *, rows: bool) -> None:
    """The entry's own next sweep is made due too, which ends the reports of these rows."""
    name, profile = plan.entry.name, page.binding.profile
    if any(entry.action == "write" for entry in profile.derived):
        columns = [each.column.name for each in plan.values]
        columns += [each.column.name for each in plan.stamps]
        doubts.after_writes(page, name, plan.key.table.name, columns, rows, spared=[name])
        doubted = [name]
    else:
        doubted = profile.source_names  # nobody has noted what they read
    for source in doubted:
        doubts.cast(page, source, f"a plan has been applied to {name}")
