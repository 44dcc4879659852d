"""The demo's first act: a declared value drifts, and is listed, mended and recorded."""

from collections.abc import Callable
from textwrap import indent

from scanner.demo.stage import Stage
from scanner.resources import SQL_DIR

FOLDER = SQL_DIR / "reference" / "albums"


async def mend_albums(stage: Stage, say: Callable[[str], None]) -> None:
    profile = FOLDER / "profile.toml"

    async def show(command: str, code: int = 0) -> None:
        output = await stage.command(command, profile=str(profile), code=code)
        say(indent(f"$ scanner {command}\n{output}", "    "))

    app = await stage.connect()
    await app.connection.execute((FOLDER / "tables.sql").read_text(encoding="utf-8"))
    say("Each of 1,000 albums caches its number of photos. This is the whole profile:\n")
    say(indent(profile.read_text(encoding="utf-8"), "    "))

    await app.ask("drift_albums")
    say("A photo is added to album 7 and not counted, and album 42's count is lost.\n")
    await show("audit", code=1)
    await stage.command("install", profile=str(profile))
    say("After `scanner install`, a sweep mends them, and the journal has the old values.\n")
    await show("sweep")
    await show("history")
    await show("audit")
