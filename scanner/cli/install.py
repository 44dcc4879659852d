"""`scanner install`."""

import sys
from typing import Annotated

import typer

from scanner.cli.command import command, opened, print_source
from scanner.db.schema import VERSION
from scanner.install import installing, publications
from scanner.profile.loading import load_profiles
from scanner.settings import Settings
from scanner.tenants.admission import admit
from scanner.tenants.finding import bind
from scanner.wording import counted, printable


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
    allow_published: Annotated[
        bool,
        typer.Option(
            "--allow-published", help="Go on though a publication takes in the scanner's tables."
        ),
    ] = False,
    subscriber: Annotated[
        bool,
        typer.Option(
            "--subscriber", help="Only make or upgrade the tables, for a logical subscriber."
        ),
    ] = False,
) -> int:
    """Create or upgrade the scanner schema, register the profiles and run their setup."""
    if print_only:
        guard = "" if allow_published else publications.guard_script()
        if subscriber:
            script = f"{publications.subscriber_script(grant or [], guard)};"
        else:
            script = await _script(settings, grant or [], guard)
        print_source(script)
        return 0
    if subscriber:
        async with settings.database() as db:
            if not allow_published:  # it may have subscribers of its own
                await publications.refuse_if_published(db)
            await publications.prepare_subscriber(db, grant or [])
        print(f"The subscriber has the scanner's tables at version {VERSION}.")
        return 0
    async with opened(settings) as (db, profiles):
        bindings = await bind(db, profiles, settings.schemas)
        if not allow_published:
            await publications.refuse_if_published(db)
        await installing.install(db, profiles, grant or [])
        names = ", ".join(profile.name for profile in profiles)
        print(f"The scanner schema is at version {VERSION}. Registered: {names}.", flush=True)
        tenants = [each async for each in admit(db, bindings, profiles, anew=True)]
    failed = [each for each in tenants if each.problem]
    for each in failed:
        print(printable(f"{each.binding.name}: {each.problem}"), file=sys.stderr)
    if any(profile.schemas for profile in profiles):
        print(f"Set up {len(tenants) - len(failed):,} of {counted(len(tenants), 'tenant')}.")
    return 1 if failed else 0


async def _script(settings: Settings, grants: list[str], guard: str) -> str:
    """Only a profile with `schemas` needs the database, for the list of them."""
    profiles, tenants = load_profiles(settings.profile), []
    if settings.schemas or any(profile.schemas for profile in profiles):
        async with settings.database() as db:
            tenants = [b for b in await bind(db, profiles, settings.schemas) if b.tenant]
    return installing.install_script(profiles, grants, tenants, guard)
