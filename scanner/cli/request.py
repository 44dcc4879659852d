"""`scanner request`."""

from typing import Annotated

import typer

from scanner.cli.command import installed, paced
from scanner.cli.progress import progress_bars
from scanner.cli.tallies import print_tallies
from scanner.errors import ScannerError
from scanner.runner.asking import ask_for, choose_entries
from scanner.runner.runner import Runner
from scanner.settings import Settings


@paced()
async def request(
    settings: Settings,
    owners: Annotated[list[str] | None, typer.Argument(metavar="OWNER...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every owner.")] = False,
    orphans: Annotated[
        bool, typer.Option("--orphans", help="Accept owners missing from the owners table.")
    ] = False,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this declared entry, or this rule.")
    ] = None,
) -> int:
    """Ask for these owners' repair now."""
    if bool(owners) == everyone:
        raise ScannerError("name some owners or give --all, and not both")
    if source and everyone:
        raise ScannerError("for every owner of one entry, run `scanner sweep --source NAME`")
    async with installed(settings) as (db, bindings):
        entries = choose_entries(bindings, source, everyone=everyone)
        with progress_bars() as show:
            runner = Runner.to_the_end(settings, db)
            tallies = await ask_for(runner, bindings, entries, owners, show, orphans=orphans)
    return print_tallies(tallies, "owners")
