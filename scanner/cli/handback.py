"""`scanner handback`."""

from typing import Annotated

import typer

from scanner.cli.command import command, installed
from scanner.cron.switch import hand_back
from scanner.settings import Settings
from scanner.wording import printable


@command(tenants=False)
async def handback(
    settings: Settings,
    force: Annotated[bool, typer.Option("--force", help="Leave undelivered work behind.")] = False,
) -> None:
    """Put the pg_cron jobs back as `takeover` found them."""
    async with installed(settings) as (db, bindings):
        jobs = await hand_back(db, [b for b in bindings if not b.tenant], force)
    for job, found in jobs:
        state = f"{job['schedule']}, {'active' if job['active'] else 'off'}"
        outcome = f"restored ({state})" if found else "not found, so not restored"
        print(printable(f"{job['job_name']}: {outcome}"))
    print("Stop or pause the daemon now." if jobs else "No takeover is recorded; nothing changed.")
