"""`scanner install`."""

from typing import Annotated

import typer

from scanner.cli.command import command, connected, print_source
from scanner.db.schema import VERSION
from scanner.plan import install as installer
from scanner.profile.loading import load_profiles
from scanner.settings import Settings


@command()
async def install(
    settings: Settings,
    grant: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE", help="Let this role run the daemon. May be repeated."),
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Write the SQL instead of running it.")
    ] = False,
) -> None:
    """Create or upgrade the scanner schema, register the profiles and run their setup."""
    if print_only:
        print_source(installer.install_script(load_profiles(settings.profile), grant or []))
        return
    async with connected(settings) as (db, bindings):
        await installer.install(db, [binding.profile for binding in bindings], grant or [])
    names = ", ".join(binding.name for binding in bindings)
    print(f"The scanner schema is at version {VERSION}. Registered: {names}.")
