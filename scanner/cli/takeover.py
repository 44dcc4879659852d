"""`scanner takeover`."""

import sys

from scanner.cli.command import command, installed
from scanner.cron.switch import finish_takeover, switch_off
from scanner.errors import ScannerError
from scanner.settings import Settings
from scanner.wording import printable


@command(tenants=False)
async def takeover(settings: Settings) -> None:
    """Switch the profile's pg_cron jobs off, and carry their work in progress over."""
    async with installed(settings) as (db, bindings):
        if not (named := [b for b in bindings if b.profile.cron_jobs and not b.tenant]):
            raise ScannerError("no profile names any `cron_jobs`")
        for job in await switch_off(db, named):
            state = "Switched off" if job["active"] else "Already off:"
            print(printable(f"{state} {job['job_name']} (job {job['job_id']})."), flush=True)
        print(
            "Waiting for any run in flight. If you interrupt this, run it again.", file=sys.stderr
        )
        for binding in named:
            for name, count in (await finish_takeover(db, binding)).items():
                done = "no old table" if count is None else f"{count:,} carried over"
                print(f"{binding.name} {name}: {done}")
    print("The old functions can still be called by RPC: revoke EXECUTE on them from client roles.")
    print("Start the daemon with SCANNER_PACE=fixed for the first day.")
