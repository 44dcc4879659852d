"""`scanner sweep`."""

from typing import Annotated

import typer

from scanner.cli.command import Sources, installed, paced
from scanner.cli.progress import progress_bars
from scanner.cli.tallies import print_tallies
from scanner.runner.runner import Runner
from scanner.runner.sweep import sweep_all
from scanner.settings import Settings


@paced("jobs", "journal_keep", "replica_url")
async def sweep(
    settings: Settings,
    source: Sources = None,
    until_clean: Annotated[
        bool, typer.Option("--until-clean", help="Repeat until a round changes nothing.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Wait to see each repair heal, and exit 1 if not.")
    ] = False,
) -> int:
    """Check every row once, at full speed, and mend or deliver what is found."""
    async with installed(settings) as (db, bindings):
        with progress_bars() as show:
            runner, wanted = Runner.to_the_end(settings, db), source or []
            tallies = await sweep_all(
                runner, bindings, wanted, show, until_clean=until_clean, verify=verify
            )
    return print_tallies(tallies, "rows examined")
