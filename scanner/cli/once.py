"""`scanner once scan` and `scanner once rollover`."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated

import typer

from scanner.cli.command import command, installed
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
@command("page_size")
async def scan(settings: Settings, now: Now = None) -> int:
    """One source page and one retry page."""
    return await _report(settings, lambda db, b: scan_call(db, b, settings.page_size, now))


@app.command()
@command("page_size", rollover_limit="--limit")
async def rollover(settings: Settings, now: Now = None) -> int:
    """One due page and one catalog page."""
    sizes = settings.rollover_limit, settings.page_size
    return await _report(settings, lambda db, b: rollover_call(db, b, *sizes, now))


async def _report(settings: Settings, make: Callable[[Database, Binding], Awaitable[Call]]) -> int:
    ok, log = True, PageLog()
    async with installed(settings) as (db, bindings):
        for binding in bindings:
            call = await make(db, binding)
            log.record(call.first)
            log.record(call.second)
            print(json.dumps(call.as_json()), flush=True)
            ok &= call.ok
    return 0 if ok else 1
