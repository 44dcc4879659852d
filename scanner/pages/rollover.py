"""The due page: ask for a repair for each owner whose new day has begun."""

import json
from collections.abc import Iterable
from datetime import date, datetime
from functools import lru_cache

from scanner.days import day_at
from scanner.db.database import Database
from scanner.db.sql import Sql
from scanner.pages import enrolment
from scanner.pages.delivery import MOST_OWNERS, deliver, take_turn
from scanner.pages.due import LONGEST_CATCH_UP, Due
from scanner.pages.isolation import Failure
from scanner.pages.page import Page, Stop, run_page
from scanner.pages.results import Delivery, Kind, Outcome, PageResult, Request, Status
from scanner.pages.rollover_hooks import SQL as SQL
from scanner.pages.rollover_hooks import RolloverHooks, members_statement, zones_statement
from scanner.profile.binding import Binding
from scanner.profile.due_table import DueTable
from scanner.profile.keys import Key
from scanner.profile.rollover import Rollover


async def rollover_page(
    db: Database, binding: Binding, size: int, now: datetime | None = None
) -> PageResult:
    """One step of enrolment, and then up to `size` due owners. IDLE means nothing more for now."""
    step: enrolment.Step | None = None

    async def work(page: Page) -> None:
        nonlocal step
        page.result.size = min(size, MOST_OWNERS)
        if not size or not (rollover := binding.profile.rollover):
            raise Stop(Status.IDLE)
        table, owners = await binding.due_table(page.tx), await binding.owners(page.tx)
        hooks = RolloverHooks(page.tx, rollover, owners)
        if rollover.remembers_days:
            step = await enrolment.walk(page, rollover, owners, hooks)
        if rows := await _claim(page, rollover, table):
            await _roll_over(page, rollover, hooks, rows)
            await _save(page, rollover, table, [row for row in rows.values() if row.answered])
        elif not (step and step.busy):
            page.result.status = Status.IDLE

    result = await run_page(db, binding, Kind.ROLLOVER, now, work)
    if step and result.status in (Status.OK, Status.IDLE):
        binding.enrolment = step.position
    return result


def rollover_statements(rollover: Rollover, owners: Key) -> dict[str, Sql]:
    """The statements that run the section's SQL, by profile key. They take :owners and :exact."""
    statements = {}
    if rollover.where:
        statements["where"] = members_statement(owners, rollover.where)
    if rollover.timezone_sql:
        statements["timezone_sql"] = zones_statement(owners, rollover.timezone_sql)
    return statements


async def _claim(page: Page, rollover: Rollover, table: DueTable) -> dict[str, Due]:
    tx = page.tx
    if not await tx.value(table.fill(SQL["any_due"])):
        return {}
    await take_turn(page)
    claimed = await tx.fetch(
        table.fill(SQL["claim"]), size=page.result.size, earliest=page.now - LONGEST_CATCH_UP
    )
    rows = {owner: Due(owner, attempts, due) for owner, attempts, due in claimed}
    if rows and rollover.remembers_days:
        for owner, next_day, owed_since in await tx.fetch(SQL["recall"], owners=list(rows)):
            row = rows[owner]
            row.next_day, row.owed_since = next_day, owed_since or row.owed_since
    return rows


async def _roll_over(
    page: Page, rollover: Rollover, hooks: RolloverHooks, rows: dict[str, Due]
) -> None:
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
        # The row is the application's, so it stays, and the days pass it by.
        for owner in outsiders:
            rows[owner].finish(today[rollover.timezone], rollover.timezone)
    else:
        await enrolment.drop(page.tx, list(outsiders))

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
        if delivery.settled:
            rows[owner].finish(days[owner], zones[owner])
        else:
            rows[owner].fail(delivery.error)
    page.result.deliveries, page.result.examined = deliveries, len(rows) - unanswered


async def _save(page: Page, rollover: Rollover, table: DueTable, rows: list[Due]) -> None:
    values = {
        "owners": [row.owner for row in rows],
        "midnights": [row.midnight for row in rows],
        "errors": [row.error for row in rows],
    }
    if rollover.table:
        await page.tx.fetch(table.fill(SQL["save"]), **values)
    if rollover.remembers_days:
        await page.tx.fetch(
            SQL["remember"],
            **values,
            own=not rollover.table,
            attempts=[row.attempts for row in rows],
            next_days=[row.next_day for row in rows],
            owed_since=[None if row.next_day else row.owed_since for row in rows],
        )


def _request(row: Due, day: date) -> Request:
    return Request(row.owner, "rollover", *_key_and_metadata(day), row.attempts > 0)


@lru_cache
def _key_and_metadata(day: date) -> tuple[str, str]:
    return f"rollover:{day}", json.dumps({"maintenance_anchor_date": str(day)})


def _groups(rows: Iterable[Due]) -> list[list[str]]:
    """A due row does not say why it failed, so any that did may be the slow one, and goes alone."""
    groups: list[list[str]] = [[]]
    for row in rows:
        if row.attempts > 0:
            groups.append([row.owner])
        else:
            groups[0].append(row.owner)
    return groups
