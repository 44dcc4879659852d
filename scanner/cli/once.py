"""`scanner once scan` and `scanner once rollover`."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated

import typer

from scanner.cli.command import HOLDS, command, installed
from scanner.db.database import Database
from scanner.observe.logs import PageLog
from scanner.pages.calls import Call, rollover_call, scan_call
from scanner.profile.binding import Binding
from scanner.settings import Settings

app = typer.Typer(help="Make one call, and print it as a line of JSON for each profile.")


def _timestamp(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise typer.BadParameter("must be a timestamp such as 2027-01-31T23:59:59Z") from None
    if not 1900 <= moment.year <= 9000:
        raise typer.BadParameter("must be in the years 1900 to 9000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Now = Annotated[
    datetime | None,
    typer.Option(
        parser=_timestamp, metavar="TIMESTAMP", help="Fix the clock. UTC unless it has an offset."
    ),
]


@app.command()
@command("page_size", *HOLDS)
async def scan(settings: Settings, now: Now = None) -> int:
    """One source page and one retry page."""

    def call(db: Database, binding: Binding, work: bool) -> Awaitable[Call]:
        return scan_call(db, binding, settings.page_size if work else 0, now)

    return await _report(settings, call)


@app.command()
@command("page_size", *HOLDS, rollover_limit="--limit")
async def rollover(settings: Settings, now: Now = None) -> int:
    """One due page and one catalog page."""

    def call(db: Database, binding: Binding, work: bool) -> Awaitable[Call]:
        sizes = (settings.rollover_limit, settings.page_size) if work else (0, 0)
        return rollover_call(db, binding, *sizes, now)

    return await _report(settings, call)


async def _report(
    settings: Settings, make: Callable[[Database, Binding, bool], Awaitable[Call]]
) -> int:
    ok, log = True, PageLog()
    async with installed(settings) as (db, bindings):
        for binding in bindings:
            held = await settings.holds(db).holding(binding.profile)
            call = await make(db, binding, not held)
            log.record(call.first)
            log.record(call.second)
            print(json.dumps(call.as_json() | ({"held": held} if held else {})), flush=True)
            ok &= call.ok
    return 0 if ok else 1
