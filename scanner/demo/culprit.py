"""The demo's last act: a buggy statement is run, healed within seconds, and named."""

import time
from collections.abc import Callable
from textwrap import indent

from scanner.demo.albums import FOLDER
from scanner.demo.application import SQL
from scanner.demo.stage import DemoFailed, Stage

_ALBUMS = range(1, 21)


async def catch_culprit(stage: Stage, say: Callable[[str], None]) -> int:
    """Gives the port of the gallery's daemon, which goes on running."""
    declared, watch = (
        (FOLDER / name).read_text(encoding="utf-8") for name in ("profile.toml", "watch.toml")
    )
    profile = str(stage.server.write("gallery.toml", declared + watch))
    say("\nBack to the albums. Two more lines find drift as it happens, and who made it:\n")
    say(indent(watch, "    "))
    await stage.command("install", profile=profile)
    port = await stage.start_another(profile)

    app = await stage.connect()
    await app.ask("name_application")
    for album in _ALBUMS:
        await app.ask("upload_photo", album=album)

    async def caught_up() -> bool:
        (source,) = (await stage.status(profile)).sources
        waiting = not source.watch or source.watch.sweep_owed or source.watch.oldest_age_seconds
        return source.state == "resting" and not waiting

    await stage.wait_for(caught_up)
    say(f"The application uploads {len(_ALBUMS)} photos and counts each. Then it runs this:\n")
    say(indent(SQL["merge_albums"].render({})[0].strip(), "    ") + "\n")

    async with app.connection.transaction():
        await app.ask("merge_albums")
        (wrong,) = await app.column("wrong_albums")
    committed = time.monotonic()

    async def healed() -> bool:
        return await app.column("wrong_albums") == [0]

    await stage.wait_for(healed)
    took = time.monotonic() - committed
    say(f"That left {wrong} albums with a wrong count. {took:.1f} seconds later, none had one.\n")

    output = await stage.command("causes", profile=profile)
    if "update photos" not in output:
        raise DemoFailed(f"`scanner causes` did not name the statement:\n{output}")
    say(indent(f"$ scanner causes\n{output.rstrip()}", "    "))
    return port
