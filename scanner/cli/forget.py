"""`scanner forget`."""

from typing import Annotated

import typer

from scanner.cli.command import Yes, command
from scanner.cli.losses import losses, print_lines
from scanner.errors import ScannerError
from scanner.install import forget as forgetting
from scanner.profile.loading import load_profiles
from scanner.settings import Settings

_STOP_FIRST = "Stop every daemon that runs it first: one would register it again, with no pause."


@command()
async def forget(
    settings: Settings,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[PROFILE]", help="Its name in the database. No file is needed."),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source.")] = None,
    yes: Yes = False,
) -> None:
    """Drop the state and triggers of a profile or a source. Stop its daemons first."""
    if any(text is not None and not (text and text.isprintable()) for text in (name, source)):
        raise ScannerError("a name cannot be empty or unprintable: `scanner status` lists them")
    if name is None:
        names = [profile.name for profile in load_profiles(settings.profile)]
        if len(names) > 1:
            raise ScannerError(f"name the profile to forget, such as one of: {', '.join(names)}")
        (name,) = names
    async with settings.database() as db:
        for state in await forgetting.states(db, name, source, settings.schemas):
            lost = await (forgetting.forget if yes else forgetting.would_forget)(db, state, source)
            label = f"{state}/{source}" if source else state
            print_lines(
                [f"Forgot {label}, and lost:" if yes else f"Forgetting {label} would lose:"]
            )
            print_lines(losses(lost, done=yes))
    if not yes:
        raise ScannerError(f"nothing was forgotten: add --yes. {_STOP_FIRST}")
    print("A daemon that still runs it registers it again, with no pause.")
