"""`scanner audit`, `scanner sweep` and `scanner request`."""

import json
import sys
from contextlib import aclosing
from typing import Annotated

import typer

from scanner.cli.command import HOLDS, Sources, command, connected, installed
from scanner.cli.progress import progress_bars
from scanner.db.database import Database
from scanner.errors import ScannerError
from scanner.observe.wording import printable
from scanner.plan.source_option import choose_sources
from scanner.runner.audit import audit_source
from scanner.runner.request import find_owners, request_everyone, request_owners
from scanner.runner.runner import Runner, Tally
from scanner.runner.sweep import Sweep
from scanner.settings import Settings

# The daemon's duty cycle is often in the environment, and these run at full speed all the same.
_paced = command("page_size", "page_target", "duty_cycle", *HOLDS, fixed={"duty_cycle": 1})


def _runner(settings: Settings, db: Database) -> Runner:
    if not settings.page_size:
        raise ScannerError("the page size is 0, so nothing can be done: give --page-size")
    return Runner(settings, db, auto=True)


@_paced
async def audit(
    settings: Settings,
    source: Sources = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a finding.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop at this many findings.")] = None,
) -> int:
    """List drift, read-only. It needs no install, works on a standby and repairs nothing."""
    line = _json_line if as_json else _plain_line
    left, ok = limit or sys.maxsize, True
    async with connected(settings) as (db, bindings):
        chosen = choose_sources(bindings, source or [])
        async with db.transaction(read_only=True) as tx:
            for binding, name in chosen:
                await binding.owners(tx)
                await binding.key(tx, binding.profile.source(name))
        with progress_bars() as show:
            runner = _runner(settings, db)
            for binding, name in chosen:
                tally, before = Tally(), left
                async with aclosing(audit_source(runner, binding, name, tally, show)) as pages:
                    async for findings in pages:
                        lines = [line(binding.name, name, *found) for found in findings[:left]]
                        print(*lines, sep="\n", end="\n" if lines else "", flush=True)
                        if not (left := left - len(lines)):
                            break
                ending = [*tally.problems, *([] if left else ["stopped at the limit"])]
                ending += [f"{tally.skipped:,} rows skipped"] if tally.skipped else []
                counts = f"{tally.examined:,} rows examined, {before - left:,} findings"
                summary = "; ".join([f"{binding.name}/{name}: {counts}", *ending])
                print(printable(summary), file=sys.stderr)
                ok &= tally.ok and before == left
                if not left:
                    break
    return 0 if ok else 1


def _json_line(profile: str, source: str, owner: str, detail: str | None) -> str:
    line = json.dumps({"profile": profile, "source": source, "owner": owner})
    # The detail is JSON already, and parsing it would round its numbers.
    return f'{line[:-1]}, "detail": {detail}}}' if detail else line


def _plain_line(profile: str, source: str, owner: str, detail: str | None) -> str:
    if detail and detail[0] == '"':
        detail = json.loads(detail)
    return "\t".join(map(printable, (profile, source, owner, *([detail] if detail else []))))


@_paced
async def sweep(settings: Settings, source: Sources = None) -> int:
    """Check every row once, at full speed, and deliver what is found."""
    async with installed(settings) as (db, bindings):
        chosen = choose_sources(bindings, source or [])
        with progress_bars() as show:
            runner, sweeps = _runner(settings, db), {}
            for binding in bindings:
                if (names := [name for b, name in chosen if b is binding]) or not source:
                    sweeps[binding.name] = Sweep(runner, binding, names, show)
                    await sweeps[binding.name].begin()
            for one in sweeps.values():
                await one.run()
    return _report({name: one.tally for name, one in sweeps.items()}, "rows examined")


@_paced
async def request(
    settings: Settings,
    owners: Annotated[list[str] | None, typer.Argument(metavar="OWNER...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every owner.")] = False,
    orphans: Annotated[
        bool, typer.Option("--orphans", help="Accept owners missing from the owners table.")
    ] = False,
) -> int:
    """Ask for these owners' repair now."""
    if bool(owners) == everyone:
        raise ScannerError("name some owners or give --all, and not both")
    async with installed(settings) as (db, bindings):
        if owners and len(bindings) > 1:
            files = ", ".join(str(binding.profile.path) for binding in bindings)
            raise ScannerError(f"say whose owners these are with --profile, one of: {files}")
        with progress_bars() as show:
            runner, tallies = _runner(settings, db), {}
            for binding in bindings:
                if owners:
                    found = await find_owners(db, binding, owners, orphans=orphans)
                    tallies[binding.name] = await request_owners(runner, binding, found, show)
                else:
                    tallies[binding.name] = await request_everyone(runner, binding, show)
    return _report(tallies, "owners")


def _report(tallies: dict[str, Tally], unit: str) -> int:
    for profile, tally in tallies.items():
        print(
            f"{profile}: {tally.examined:,} {unit}, {tally.enqueued:,} repairs requested, "
            f"{tally.covered:,} already covered, {tally.undelivered:,} waiting for a retry"
        )
        if tally.skipped:
            print(f"{profile}: {tally.skipped:,} rows skipped; `scanner status` lists them")
        for problem in tally.problems:
            print(printable(f"{profile}: {problem}"))
    return 0 if all(tally.ok for tally in tallies.values()) else 1
