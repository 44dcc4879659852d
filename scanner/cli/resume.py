"""`scanner resume`."""

from scanner.cli.command import Sources, command, installed
from scanner.runner.switching import still_paused, switch
from scanner.settings import Settings
from scanner.wording import printable


@command()
async def resume(settings: Settings, source: Sources = None) -> None:
    """Lift a pause. A source that was paused by name is resumed by name."""
    async with installed(settings, working=False) as (db, bindings):
        async for label in switch(db, bindings, settings.schemas, source or [], False):
            print(f"Resumed {printable(label)}.")
        async for binding, name in still_paused(db, bindings, settings.schemas):
            label = printable(binding.name)
            if name:
                print(f"{label}/{name} is still paused: resume it with --source.")
            else:
                print(f"All of {label} is still paused: resume it without --source.")
