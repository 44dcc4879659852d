"""The apply page: write the next rows of a plan, if they are still as the plan has them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from scanner.check.declared import DeclaredCheck
from scanner.check.step import check_of
from scanner.db.isolation import Failure
from scanner.delivery.writes import MOST_ROWS, Answer, write_rows
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.plan.declared import Declared
from scanner.plan_file.lines import Changes
from scanner.profile.sources import Derived
from scanner.store import activity, doubts
from scanner.store.page import Page, Status, Stop, open_page

_MOST_CHARACTERS = 4_000_000  # of one page's rows


@dataclass(frozen=True)
class ApplyResult(Result):
    written: int = 0
    right: int = 0  # already
    left: Sequence[tuple[Changes, Failure]] = ()  # each with why it was not made


@dataclass(eq=False, kw_only=True)
class ApplyLane(Lane[ApplyResult]):
    entry: Derived
    plan: str  # its id
    changes: Iterator[Changes]
    _waiting: list[Changes] = field(default_factory=list)  # taken from those, and not yet answered
    _most: int = MOST_ROWS

    kind, result = "apply", ApplyResult

    async def work(self, sizes: Sizes, now: datetime | None) -> ApplyResult:
        size = min(sizes(None), self._most)
        if not (batch := self._next_batch(size)):
            raise Stop(Status.IDLE)
        async with open_page(self.db, self.binding, now) as page:
            await page.lock_delivery()
            answers = await self._write(page, batch)
        batch = batch[: len(answers)]

        # A page that runs out of time, or of attempts, leaves the rest to a smaller one.
        unreached, left, written, right = [], [], 0, 0
        for changes, answer in zip(batch, answers, strict=True):
            if not isinstance(answer, Failure):
                written += len(answer or ())
                right += len(changes) - len(answer or ())
            elif answer.attempted or not batch[1:]:
                left.append((changes, answer))
            else:
                unreached.append(changes)
        self._waiting[: len(batch)] = unreached
        rows = sum(map(len, batch))
        self._most = rows // 2 if unreached else min(2 * self._most, MOST_ROWS)
        return ApplyResult(Status.OK, size, rows, written=written, right=right, left=left)

    def _next_batch(self, size: int) -> list[Changes]:
        batch: list[Changes] = []
        rows = characters = 0
        while rows < size and characters < _MOST_CHARACTERS:
            if len(batch) == len(self._waiting):
                if (changes := next(self.changes, None)) is None:
                    break
                self._waiting.append(changes)
            batch.append(self._waiting[len(batch)])
            rows += len(batch[-1])
            characters += sum(map(len, batch[-1]))
        return batch

    async def _write(self, page: Page, batch: Sequence[Changes]) -> list[Answer]:
        """An answer for each of the first, as many as this page can write."""
        check = await check_of(page.tx, self.binding, self.entry)
        assert isinstance(check, DeclaredCheck)
        async with check.reading(page.tx):  # it learns whether indexes serve the formula
            pass
        named_by = "group" if check.plan.together else "key"
        keys = [check.key.stored(json.loads(changes[0])[named_by]) for changes in batch]
        keys = list(await check.portion(page.tx, keys, MOST_ROWS))
        planned = dict(zip(keys, batch, strict=False))
        answers, doubted = await write_rows(
            page, check.comparison, [list(planned)], planned, indexed=check.indexed, plan=self.plan
        )
        if done := [answer for answer in answers.values() if isinstance(answer, dict)]:
            activity.record(page, self.entry.name, 0, 0 if doubted else len(done), [])
            actions = {action for answer in done for action in answer.values()}
            _doubt(page, check.plan, rows="insert" in actions or "delete" in actions)
        return [answers[key] for key in keys]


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
