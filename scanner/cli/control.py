"""`scanner pause` and `scanner resume`."""

from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
from scanner.runner.source_option import named_sources
from scanner.settings import Settings
from scanner.store.pauses import set_paused, switches_on
from scanner.tenants.admission import admit_all
from scanner.wording import printable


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
    async with installed(settings, working=False) as (db, bindings):
        # A whole profile's switch takes its tenants' with it, also those that are yet to come.
        switched = [b for b in bindings if bool(b.tenant) == bool(settings.schemas)]
        await admit_all(db, switched, [binding.profile for binding in bindings])
        names = named_sources(bindings, sources or [])
        for binding in switched:
            own = [name for name in binding.profile.source_names if name in names]
            for source in own if sources else [""]:
                await set_paused(db, [binding.name], paused, source, reason)
                label = printable(f"{binding.name}{source and '/'}{source}")
                print(f"{'Paused' if paused else 'Resumed'} {label}.")
        for binding in () if paused else switched:
            label = printable(binding.name)
            for source in await switches_on(db, binding.name):
                if source in binding.profile.source_names:
                    print(f"{label}/{source} is still paused: resume it with --source.")
                elif not source:
                    print(f"All of {label} is still paused: resume it without --source.")
