"""The rollover page: ask for a repair for each owner whose new day has begun."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

from scanner.days import day_at
from scanner.db.isolation import Failure, batch_and_loners
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.delivery.deliver import MOST_OWNERS, deliver
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.lanes.rollover.enrolment import enrol_and_drop
from scanner.lanes.rollover.hooks import RolloverHooks
from scanner.profile.rollover import Rollover
from scanner.store import due_rows, enrolment
from scanner.store.due_rows import DueRow
from scanner.store.page import Page, Status, Stop, open_page
from scanner.store.requests import Delivery, Outcome, Request


@dataclass(eq=False)
class RolloverLane(Lane[Result]):
    position: enrolment.Position | None = None  # kept here so that idle pages write nothing
    behind: bool = False  # the last page was full, so this one need not ask whether any are due

    kind, result, schedules, fixed_cap = "rollover", Result, ("rollover",), 25

    async def question(self, tx: Transaction) -> Sql | bool:
        if not (rollover := self.binding.profile.rollover):
            return False
        due = due_rows.any_due(await self.binding.lookups.due_table(tx))
        return enrolment.any_work(due, self.position) if rollover.remembers_days else due

    async def work(self, sizes: Sizes, now: datetime | None) -> Result:
        """One step of enrolment, and then the owners who are due."""
        binding, size = self.binding, min(sizes(None), MOST_OWNERS)
        behind, self.behind = self.behind, False
        async with open_page(self.db, binding, now) as page:
            if not size or not (rollover := binding.profile.rollover):
                raise Stop(Status.IDLE)
            table = await binding.lookups.due_table(page.tx)
            hooks = RolloverHooks(page.tx, rollover, await binding.lookups.owners(page.tx))
            position, busy, rows = None, False, {}
            if rollover.remembers_days:
                position, busy = await enrol_and_drop(page, hooks, self.position)
            if behind or any(due for (due,) in await page.fetch(due_rows.any_due(table))):
                await page.lock_delivery()
                rows = await due_rows.claim(page, rollover, table, size)
            result = Result(Status.OK if busy else Status.IDLE, size)
            if rows:
                result = Result(Status.OK, size, *await _roll_over(page, rollover, hooks, rows))
                due_rows.save(page, rollover, table, [row for row in rows.values() if row.answered])
        self.position, self.behind = position, len(rows) == size
        return result


async def _roll_over(
    page: Page, rollover: Rollover, hooks: RolloverHooks, rows: dict[str, DueRow]
) -> tuple[int, list[Delivery]]:
    """Gives the number of rows that got an answer, and the deliveries."""
    members: dict[str, bool | Failure] = dict.fromkeys(rows, True)
    if rollover.where or not rollover.table:
        members = await hooks.members(_groups(rows.values()), rollover.where)
    failures = {owner: m for owner, m in members.items() if isinstance(m, Failure)}
    outsiders = {owner for owner, member in members.items() if member is False}
    answers = await hooks.zones(_groups(rows[owner] for owner in rows if members[owner] is True))
    failures |= {owner: zone for owner, zone in answers.items() if isinstance(zone, Failure)}
    zones = {owner: zone for owner, zone in answers.items() if not isinstance(zone, Failure)}
    today = {zone: day_at(page.now, zone) for zone in {rollover.timezone, *zones.values()}}

    if rollover.table:
        # The row is the application's, so it stays, and its due time moves on with no repair.
        for owner in outsiders:
            rows[owner].finish(today[rollover.timezone], rollover.timezone)
    else:
        await enrolment.drop(page, list(outsiders))

    days = {}
    for owner, row in rows.items():
        if zone := zones.get(owner):
            day = row.day_owed(zone, today[zone], rollover.catch_up == "each")
            if day <= today[zone]:
                days[owner] = day
            else:
                row.wait_for(day, zone)

    requests = [_request(rows[owner], day) for owner, day in days.items()]
    deliveries = await deliver(page, requests) if requests else []
    unanswered = len(requests) - len(deliveries)
    for owner, failure in failures.items():
        if failure.attempted or not rows[owner].attempts:
            request = _request(rows[owner], today[rollover.timezone])
            deliveries.append(Delivery(request, Outcome.FAILED, failure.error, failure.slow))
        else:
            unanswered += 1
    for delivery in deliveries:
        owner = delivery.request.owner
        if delivery.delivered:
            rows[owner].finish(days[owner], zones[owner])
        else:
            rows[owner].fail(delivery.error)
    return len(rows) - unanswered, deliveries


def _request(row: DueRow, day: date) -> Request:
    return Request(row.owner, "rollover", *_key_and_metadata(day), row.attempts > 0)


@lru_cache
def _key_and_metadata(day: date) -> tuple[str, str]:
    return f"rollover:{day}", json.dumps({"maintenance_anchor_date": str(day)})


def _groups(rows: Iterable[DueRow]) -> list[list[str]]:
    """A due row does not say why it failed, so any that did may be the slow one, and goes alone."""
    attempts = {row.owner: row.attempts for row in rows}
    return batch_and_loners(attempts, lambda owner: attempts[owner] > 0)
