"""`scanner pause`."""

from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
from scanner.runner.switching import switch
from scanner.settings import Settings
from scanner.wording import printable


@command()
async def pause(
    settings: Settings,
    source: Sources = None,
    reason: Annotated[str | None, typer.Option(help="Shown by `scanner status`.")] = None,
) -> None:
    """Stop every scanner's pages until `resume`. Progress is kept."""
    async with installed(settings, working=False) as (db, bindings):
        async for label in switch(db, bindings, settings.schemas, source or [], True, reason):
            print(f"Paused {printable(label)}.")
