"""`scanner pause` and `scanner resume`."""

from typing import Annotated

import typer

from scanner.cli.command import command, installed
from scanner.pages.switch import set_paused
from scanner.settings import Settings


@command()
async def pause(
    settings: Settings,
    reason: Annotated[str | None, typer.Option(help="Shown by `scanner status`.")] = None,
) -> None:
    """Stop every scanner's pages until `resume`. Progress is kept."""
    await _switch(settings, True, reason)


@command()
async def resume(settings: Settings) -> None:
    """Lift a pause."""
    await _switch(settings, False, None)


async def _switch(settings: Settings, paused: bool, reason: str | None) -> None:
    async with installed(settings) as (db, bindings):
        names = [binding.name for binding in bindings]
        await set_paused(db, names, paused, reason=reason)
    print(f"{'Paused' if paused else 'Resumed'} {', '.join(names)}.")
