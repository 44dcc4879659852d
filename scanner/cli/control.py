"""`scanner pause` and `scanner resume`."""

from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
from scanner.plan.source_option import choose_sources
from scanner.settings import Settings
from scanner.store.pauses import set_paused, switches_on


@command()
async def pause(
    settings: Settings,
    source: Sources = None,
    reason: Annotated[str | None, typer.Option(help="Shown by `scanner status`.")] = None,
) -> None:
    """Stop every scanner's pages until `resume`. Progress is kept."""
    await _switch(settings, source, True, reason)


@command()
async def resume(settings: Settings, source: Sources = None) -> None:
    """Lift a pause. A source that was paused by name is resumed by name."""
    await _switch(settings, source, False, None)


async def _switch(
    settings: Settings, sources: list[str] | None, paused: bool, reason: str | None
) -> None:
    async with installed(settings) as (db, bindings):
        chosen = choose_sources(bindings, sources) if sources else [(b, "") for b in bindings]
        for binding, source in chosen:
            await set_paused(db, [binding.name], paused, source, reason)
            print(f"{'Paused' if paused else 'Resumed'} {binding.name}{source and '/'}{source}.")
        if paused:
            return
        for binding in bindings:
            for source in await switches_on(db, binding.name):
                if source in binding.profile.source_names:
                    print(f"{binding.name}/{source} is still paused: resume it with --source.")
                elif not source:
                    print(f"All of {binding.name} is still paused: resume it without --source.")
