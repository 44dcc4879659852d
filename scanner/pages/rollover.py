"""The due page: ask for a repair for each owner whose new day has begun."""

import json
from datetime import UTC, datetime, time, timedelta

from scanner.db.database import Database
from scanner.db.sql import queries
from scanner.pages.delivery import MOST_OWNERS, deliver, take_turn
from scanner.pages.page import Page, Stop, run_page
from scanner.pages.results import Kind, PageResult, Request, Status
from scanner.profile.binding import Binding

SQL = queries("rollover")


async def rollover_page(
    db: Database, binding: Binding, size: int, now: datetime | None = None
) -> PageResult:
    async def work(page: Page) -> None:
        tx, result = page.tx, page.result
        result.size = min(size, MOST_OWNERS)
        if not size or not binding.profile.rollover:
            raise Stop(Status.IDLE)
        table = await binding.due_table(tx)
        if not await tx.value(table.fill(SQL["any_due"])):
            raise Stop(Status.IDLE)
        await take_turn(page)
        rows = await tx.fetch(table.fill(SQL["claim"]), size=result.size)
        if not rows:
            raise Stop(Status.IDLE)

        day = page.now.astimezone(UTC).date()
        midnight = datetime.combine(day + timedelta(days=1), time(), UTC)
        metadata = json.dumps({"maintenance_anchor_date": str(day)})
        # The due row has no column to say why it failed, so any that did may be the slow one.
        requests = [
            Request(row["owner"], "rollover", f"rollover:{day}", metadata, row["attempts"] > 0)
            for row in rows
        ]
        result.deliveries = deliveries = await deliver(page, requests)
        await tx.fetch(
            table.fill(SQL["save"]),
            owners=[delivery.request.owner for delivery in deliveries],
            midnights=[midnight if delivery.settled else None for delivery in deliveries],
            errors=[delivery.error for delivery in deliveries],
        )
        result.examined = len(deliveries)

    return await run_page(db, binding, Kind.ROLLOVER, now, work)
