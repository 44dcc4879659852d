"""`scanner install`."""

import sys
from typing import Annotated

import typer

from scanner.cli.command import command, opened, print_source
from scanner.db.schema import VERSION
from scanner.errors import ScannerError
from scanner.install import installing, publications
from scanner.install.mapping import maps_of
from scanner.profile.loading import load_profiles
from scanner.settings import Settings
from scanner.tenants.admission import admit
from scanner.tenants.finding import bind
from scanner.wording import counted, printable

_NEEDS_TABLES = (
    "`watch = true` is worked out from the formulas' plans, so --print needs a database that has "
    "their tables, views and functions."
)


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
    """The database is needed only for a list of `schemas`, and to work out `watch = true`."""
    profiles, tenants, maps = load_profiles(settings.profile), [], {}
    worked_out = any(s.works_out_its_map for profile in profiles for s in profile.watched)
    if settings.schemas or worked_out or any(profile.schemas for profile in profiles):
        try:
            async with settings.database() as db:
                bindings = await bind(db, profiles, settings.schemas)
                tenants = [binding for binding in bindings if binding.tenant]
                for binding in (binding for binding in bindings if worked_out and binding.watched):
                    async with db.transaction(read_only=True, schema=binding.schema) as tx:
                        maps[binding.name] = await maps_of(tx, binding)
        except ScannerError:
            if worked_out:
                print(_NEEDS_TABLES, file=sys.stderr)
            raise
    return installing.install_script(profiles, grants, tenants, guard, maps)
