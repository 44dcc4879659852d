"""`scanner uninstall`."""

from scanner.cli.command import Yes, command
from scanner.cli.losses import losses, print_lines
from scanner.errors import ProfileError, ScannerError
from scanner.install import uninstall as uninstalling
from scanner.profile.loading import load_profiles
from scanner.settings import Settings
from scanner.wording import counted


@command(tenants=False)
async def uninstall(settings: Settings, yes: Yes = False) -> None:
    """Remove the scanner schema and the triggers of `watch`. Stop every daemon first."""
    try:
        profiles = load_profiles(settings.profile)
    except ProfileError:
        profiles = []  # they only say what their `setup` made
    async with settings.database() as db:
        found = await (uninstalling.uninstall if yes else uninstalling.would_uninstall)(
            db, profiles
        )
    if not found:
        print("The scanner is not installed in this database.")
        return
    done = yes and not found.dependents
    removed = "the scanner schema" if found.has_schema else "what was left of the scanner"
    print(f"Removed {removed}, and lost:" if done else "Uninstalling would lose:")
    print_lines(losses(found.inventory, done=done))
    for name, made in found.set_up.items():
        if made is None:
            print_lines([f"The profile {name} is not loaded. Whatever its `setup` made stays."])
        elif made:
            print_lines(
                [f"What the `setup` of {name} made is not removed:", *(f"  {m}" for m in made)]
            )
    if found.dependents:
        print("The application still uses the scanner schema. Change or drop each of these:")
        for each in found.dependents:
            print_lines([f"  {each.kind} {each.name}", f"    {each.cure};"])
        uses = counted(len(found.dependents), "object")
        raise ScannerError(f"nothing was removed: it would break {uses} of the application")
    if not yes:
        raise ScannerError("nothing was removed: stop every daemon, and add --yes")
