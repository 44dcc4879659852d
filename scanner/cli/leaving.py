"""`scanner forget` and `scanner uninstall`."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from scanner.cli.command import Yes, command
from scanner.errors import ProfileError, ScannerError
from scanner.install import forget as forgetting
from scanner.install import uninstall as uninstalling
from scanner.install.inventory import Inventory
from scanner.profile.loading import load_profiles
from scanner.settings import Settings
from scanner.wording import counted, printable

_STOP_FIRST = "Stop every daemon that runs it first: one would register it again, with no pause."
_ROWS = {
    "outbox": "jobs in the outbox, never sent",
    "retries": "repairs waiting for a retry",
    "rechecks": "rows and owners waiting for a recheck",
    "catalog": "catalog changes being delivered",
    "catalog_inbox": "catalog changes not yet read",
    "inbox": "watched writes not yet looked at",
    "rollovers": "owners' rollover days",
    "cursors": "sources' progress",
    "journal": "journal entries",
    "causes": "causes",
}
_SAID_OTHERWISE = ("profiles", "pauses", "watches")


@command()
async def forget(
    settings: Settings,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[PROFILE]", help="Its name in the database. No file is needed."),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source.")] = None,
    yes: Yes = False,
) -> None:
    """Drop the state and triggers of a profile or a source. Stop its daemons first."""
    if any(text is not None and not (text and text.isprintable()) for text in (name, source)):
        raise ScannerError("a name cannot be empty or unprintable: `scanner status` lists them")
    if name is None:
        names = [profile.name for profile in load_profiles(settings.profile)]
        if len(names) > 1:
            raise ScannerError(f"name the profile to forget, such as one of: {', '.join(names)}")
        (name,) = names
    async with settings.database() as db:
        for state in await forgetting.states(db, name, source, settings.schemas):
            lost = await (forgetting.forget if yes else forgetting.would_forget)(db, state, source)
            label = f"{state}/{source}" if source else state
            _show([f"Forgot {label}, and lost:" if yes else f"Forgetting {label} would lose:"])
            _show(_losses(lost, done=yes))
    if not yes:
        raise ScannerError(f"nothing was forgotten: add --yes. {_STOP_FIRST}")
    print("A daemon that still runs it registers it again, with no pause.")


@command(tenants=False)
async def uninstall(settings: Settings, yes: Yes = False) -> None:
    """Remove the scanner schema and the triggers of `watch`. Stop every daemon first."""
    try:
        profiles = load_profiles(settings.profile)
    except ProfileError:
        profiles = []  # they only say what their `setup` made
    async with settings.database() as db:
        found = await (uninstalling.uninstall if yes else uninstalling.would_uninstall)(
            db, profiles
        )
    if not found:
        print("The scanner is not installed in this database.")
        return
    done = yes and not found.dependents
    removed = "the scanner schema" if found.has_schema else "what was left of the scanner"
    print(f"Removed {removed}, and lost:" if done else "Uninstalling would lose:")
    _show(_losses(found.inventory, done=done))
    for name, made in found.set_up.items():
        if made is None:
            _show([f"The profile {name} is not loaded. Whatever its `setup` made stays."])
        elif made:
            _show([f"What the `setup` of {name} made is not removed:", *(f"  {m}" for m in made)])
    if found.dependents:
        print("The application still uses the scanner schema. Change or drop each of these:")
        for each in found.dependents:
            _show([f"  {each.kind} {each.name}", f"    {each.cure};"])
        uses = counted(len(found.dependents), "object")
        raise ScannerError(f"nothing was removed: it would break {uses} of the application")
    if not yes:
        raise ScannerError("nothing was removed: stop every daemon, and add --yes")


def _losses(lost: Inventory, *, done: bool) -> Iterator[str]:
    for table, words in _ROWS.items():
        if table in lost.rows:
            yield f"  {words}: {lost.rows[table]:,}"
    if lost.undoable:
        yield f"  undo history: {counted(lost.undoable, 'write')} that `undo` could take back"
    if rest := sum(n for table, n in lost.rows.items() if table not in (*_ROWS, *_SAID_OTHERWISE)):
        yield f"  receipts, marks and other records: {rest:,}"
    for profile, source, reason in lost.pauses:
        yield f"  the pause of {profile}{source and '/'}{source}" + f" ({reason})" * bool(reason)
    if lost.watched_tables:
        yield f"  the watch triggers on {', '.join(lost.watched_tables)}"
    for job in lost.cron_jobs:
        advice = "cron.alter_job switches it on" if done else "run `scanner handback` first"
        yield f"  the record of the cron job {job}, which `takeover` left off: {advice}"
    if {*lost.rows} <= {"profiles", "pauses"} and not lost.pauses:
        yield "  no state"


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)  # ahead of a refusal, which goes to stderr
