"""Applying a plan: refusing one that does not fit, and then writing its rows."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scanner.db.database import Database
from scanner.delivery.writes import CHANGED
from scanner.errors import ScannerError
from scanner.lanes.apply import ApplyLane
from scanner.plan.binding import Binding
from scanner.plan_file.entries import as_writing, planned_definition
from scanner.plan_file.lines import Changes
from scanner.plan_file.reading import BadPlan, Part, Plan
from scanner.profile.sources import Derived
from scanner.runner.plan_parts import Placed, place_parts
from scanner.runner.runner import Runner, ShowProgress
from scanner.store.journal import Values
from scanner.store.pauses import paused_by_hand, switches_on
from scanner.store.rechecks import ANY_BUSY

_BUSY_WAITS = (0.05, 0.2, 0.5)
_MOST_BUSY = 5000  # locked rows that are held in memory for another attempt
_CHANGED = "it has changed since the plan was made"


class Paused(ScannerError):
    exit_code = 1


class Left(NamedTuple):
    """A row that was not written, as the plan has it."""

    reason: str
    kind: str
    key: Values
    stored: Values
    expected: Values
    group: Values | None = None


@dataclass
class Application:
    """The applying of one part of a plan."""

    runner: Runner
    plan: str  # its id
    binding: Binding
    entry: Derived
    part: Part
    fuse_blown: bool
    written: int = 0
    right: int = 0
    left: int = 0
    trouble: str | None = None  # why it stopped early
    _busy: list[Changes] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.binding.name}/{self.entry.name}"

    @property
    def unreached(self) -> int:
        return self.part.whole_rows - self.written - self.right - self.left

    @property
    def ok(self) -> bool:
        return not (self.left or self.trouble)

    async def run(self, show: ShowProgress) -> AsyncGenerator[list[Left], None]:
        """Gives each page's rows that were left. One that is locked is tried a few times."""
        changes = self.part.changes()
        for wait in (*_BUSY_WAITS, None):
            async for left in self._pass(changes, last=wait is None):
                show(self.label, self.part.whole_rows - self.unreached, self.part.whole_rows)
                yield left
            if wait is None or self.trouble or not self._busy:
                return
            changes, self._busy = iter(self._busy), []
            await asyncio.sleep(wait)

    async def _pass(
        self, changes: Iterator[Changes], last: bool
    ) -> AsyncGenerator[list[Left], None]:
        lane = ApplyLane(
            self.runner.db, self.binding, entry=self.entry, plan=self.plan, changes=changes
        )
        async for result in self.runner.pages(lane):
            left = []
            for together, why in result.left:
                fits = len(self._busy) + len(together) <= _MOST_BUSY
                if why.error.startswith(ANY_BUSY) and fits and not last:
                    self._busy.append(together)
                else:
                    reason = _CHANGED if why is CHANGED else why.error
                    left += [Left(reason, **json.loads(change)) for change in together]
            self.written += result.written
            self.right += result.right
            self.left += len(left)
            self.trouble = result.trouble
            yield left


async def applications_of(
    runner: Runner, plan: Plan, bindings: Sequence[Binding], *, narrowed: bool
) -> list[Application]:
    """Nothing is written until they are run, so a refusal of any part comes before any write."""
    applications = []
    for placed in await place_parts(runner.db, plan, bindings, narrowed=narrowed):
        # A binding of its own, since one remembers an entry by name, and this one writes.
        binding, entry = (
            Binding(placed.binding.profile, placed.binding.tenant),
            _entry(plan, placed),
        )
        await _require_fit(runner.db, plan, binding, entry, placed.part)
        fuse_blown = entry.name in await switches_on(runner.db, binding.name)
        applications.append(
            Application(runner, plan.header.id, binding, entry, placed.part, fuse_blown)
        )
    return applications


def _entry(plan: Plan, placed: Placed) -> Derived:
    part, entry = placed.part, as_writing(placed.source)
    planned = plan.header.definitions.get(part.profile, {}).get(part.source)
    if not entry or planned_definition(entry) != planned:
        raise BadPlan(
            plan.path,
            f"it was made with another definition of {part.label}: make a new plan, "
            "or apply it with the profile as it was",
        )
    return entry


async def _require_fit(
    db: Database, plan: Plan, binding: Binding, entry: Derived, part: Part
) -> None:
    async with db.transaction(read_only=True, schema=binding.schema) as tx:
        declared = await binding.lookups.declared(tx, entry)
        paused = await paused_by_hand(tx, binding.name, entry.name)
    names = [column.name for column in declared.key.columns]
    for columns, line in part.key_columns.items():
        if columns != {*names}:
            raise BadPlan(plan.path, f"the key of {part.label} is ({', '.join(names)})", line)
    grouping = [column.name for column in declared.together.columns] if declared.together else []
    for columns, line in part.group_columns.items():
        if columns != {*grouping}:
            problem = f"has groups by ({', '.join(grouping)})" if grouping else "has no groups"
            raise BadPlan(plan.path, f"{part.label} {problem}", line)
    for kind, line in part.kinds.items():
        if entry.treatment(kind) != "write" or (kind == "wrong" and not declared.values):
            raise BadPlan(plan.path, f"{part.label} writes no row that is {kind}", line)
    if paused:
        raise Paused(
            f"{binding.name}/{entry.name} is paused, so nothing was written. "
            "`scanner status` says why, and `scanner resume` lifts a pause"
        )
