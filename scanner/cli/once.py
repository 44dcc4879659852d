"""`scanner once scan` and `scanner once rollover`."""

import json
from datetime import datetime
from typing import Annotated

import typer

from scanner.cli.command import HOLDS, command, installed
from scanner.cli.moments import timestamp
from scanner.profile.schemas import name_fields
from scanner.runner.once import run_once
from scanner.runner.runner import Runner
from scanner.settings import Settings

app = typer.Typer(help="Make one call, and print it as a line of JSON for each profile.")


Now = Annotated[
    datetime | None,
    typer.Option(
        parser=timestamp, metavar="TIMESTAMP", help="Fix the clock. UTC unless it has an offset."
    ),
]


@app.command()
@command("page_size", "journal_keep", "replica_url", *HOLDS)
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
            held = await runner.holds.holding(binding)
            lanes = [lane for lane in runner.lanes(binding) if schedule in lane.schedules]
            if binding.is_root:  # it only passes catalog changes on, and has no line of its own
                ok &= all([(await runner.page(lane, now)).ok for lane in lanes if not held])
                continue
            report = await run_once(runner, lanes, now, bool(held)) | name_fields(binding.name)
            held += [hold.hold for hold in await runner.holds.read_vacuum(binding) if hold.held]
            print(json.dumps(report | ({"held": held} if held else {})), flush=True)
            ok &= bool(report["ok"])
    return 0 if ok else 1
