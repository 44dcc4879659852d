"""`scanner once scan` and `scanner once rollover`."""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from scanner.cli.command import HOLDS, command, installed
from scanner.lanes import LANES
from scanner.runner.once import run_once
from scanner.runner.runner import Runner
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
    return await _report(settings, "scan", now)


@app.command()
@command("page_size", *HOLDS, rollover_limit="--limit")
async def rollover(settings: Settings, now: Now = None) -> int:
    """One rollover page and one catalog page."""
    return await _report(settings, "rollover", now)


async def _report(settings: Settings, schedule: str, now: datetime | None) -> int:
    ok = True
    async with installed(settings) as (db, bindings):
        runner = Runner(settings, db, auto=False)
        for binding in bindings:
            held = await runner.holds.holding(binding.profile)
            lanes = [lane(db, binding) for lane in LANES if lane.schedule == schedule]
            report = await run_once(runner, lanes, now, bool(held))
            print(json.dumps(report | ({"held": held} if held else {})), flush=True)
            ok &= report["ok"]
    return 0 if ok else 1
