"""`scanner retries`."""

import json
import sys
from typing import Annotated

import typer

from scanner.cli.command import Owners, Sources, Yes, installed, paced
from scanner.db.database import Database
from scanner.errors import ScannerError
from scanner.profile.schemas import state_name
from scanner.runner import retrying
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.store import failing
from scanner.store.failing import Choice, Counts
from scanner.wording import ascii_json, printable

_LISTED = 100
_KINDS = {"retry": "retries", "recheck": "rechecks", "job": "jobs"}


@paced()
async def retries(
    settings: Settings,
    source: Sources = None,
    owner: Owners = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, help="Only each profile's oldest. A list shows 100."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each.")] = False,
    now: Annotated[bool, typer.Option("--now", help="Try them again at once.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Give them up. Needs --yes.")] = False,
    yes: Yes = False,
) -> int:
    """List the repairs, rechecks and jobs that have failed, and run or drop them."""
    if now and drop:
        raise ScannerError("give --now or --drop, and not both")
    if yes and not drop:
        raise ScannerError("--yes goes with --drop")
    async with installed(settings, working=now) as (db, bindings):
        most = limit if now or drop else limit or _LISTED
        narrowed, code = bool(settings.schemas), 0
        choices = retrying.choose(bindings, source or [], owner or [], most, narrowed=narrowed)
        for binding, choice in choices.items():
            if binding.tenant and not narrowed:
                async with db.transaction(read_only=True, limits=retrying.PATIENT) as tx:
                    if not await failing.count(tx, choice):
                        continue
            if now:
                done = await retrying.retry_now(Runner.to_the_end(settings, db), binding, choice)
                await _list(db, choice, as_json)
                summary = f"chose {_words(done.chosen)}; {_words(done.left)} left"
                _say(choice, summary, *done.problems)
                code = max(code, bool(done.left or done.problems))
            elif drop:
                await _list(db, choice, as_json)
                counts = await retrying.drop(db, choice, dry_run=not yes)
                _say(choice, f"{'dropped' if yes else 'would drop'} {_words(counts)}")
                code = max(code, bool(counts and not yes))
            else:
                shown, counts = await _list(db, choice, as_json)
                more = f"; the oldest {shown:,} are shown" if shown < sum(counts.values()) else ""
                _say(choice, f"{_words(counts)} failing{more}")
    if drop and code:
        raise ScannerError(
            "nothing was dropped: add --yes. A sweep finds drift again, but a catalog change, "
            "a rollover or a manual request that is dropped is lost"
        )
    return int(code)


async def _list(db: Database, choice: Choice, as_json: bool) -> tuple[int, Counts]:
    """It gives how many it showed, and how many there are."""
    async with db.transaction(read_only=True, limits=retrying.PATIENT) as tx:
        lines = await failing.listed(tx, choice.at_most(choice.limit or _LISTED))
        counts = await failing.count(tx, choice.at_most(None))
    for line in lines:
        print(ascii_json(line) if as_json else _line(line))
    return len(lines), counts


def _line(line: str) -> str:
    row = json.loads(line)
    name = state_name(row["profile"], row.get("schema"))
    parts = [name, row["kind"], row["source"] or row["reason"] or "", row["owner"]]
    return "\t".join(
        map(printable, [*parts, f"attempt {row['attempts']}", row["last_error"] or ""])
    )


def _words(counts: Counts) -> str:
    found = [(counts[kind], kind, plural) for kind, plural in _KINDS.items() if kind in counts]
    return ", ".join(f"{n:,} {one if n == 1 else many}" for n, one, many in found) or "nothing"


def _say(choice: Choice, *lines: str) -> None:
    for line in lines:
        print(printable(f"{choice.binding.name}: {line}"), file=sys.stderr)
