"""The demo's first act: a declared value drifts and is mended, and a wrong formula is stopped."""

import shutil
from collections.abc import Callable
from pathlib import Path
from textwrap import indent

from scanner.demo.stage import DemoFailed, Stage
from scanner.resources import SQL_DIR

FOLDER = SQL_DIR / "reference" / "albums"
_REPORT = "scanner-demo.html"


async def mend_albums(stage: Stage, say: Callable[[str], None]) -> None:
    right, mistaken = FOLDER / "profile.toml", FOLDER / "mistake.toml"

    async def show(command: str, profile: Path = right, code: int = 0) -> None:
        output = await stage.command(command, profile=str(profile), code=code)
        lines = output.splitlines(keepends=True)
        said = "".join(line for line in lines if not line.startswith("{"))  # less the JSON log
        say(indent(f"$ scanner {command}\n{said}", "    "))

    app = await stage.connect()
    await app.connection.execute((FOLDER / "tables.sql").read_text(encoding="utf-8"))
    say("Each of 1,000 albums caches its number of photos. This is the whole profile:\n")
    say(indent(right.read_text(encoding="utf-8"), "    "))

    await app.ask("drift_albums")
    say("A photo is added to album 7 and not counted, and album 42's count is lost.\n")
    await show("audit", code=1)
    await stage.command(f"report -o {_REPORT}", profile=str(right), code=1)
    say(f"`scanner report` makes a page of that, to send to your team. {_keep_report(stage)}\n")
    await stage.command("install", profile=str(right))
    say("After `scanner install`, a sweep mends them, and the journal has the old values.\n")
    await show("sweep")
    await show("history")

    *_, formula = mistaken.read_text(encoding="utf-8").splitlines()
    say("Now someone gets the formula's join wrong. The fuse blows before the first write.\n")
    say(f"    {formula}\n")
    await show("sweep", mistaken, code=1)
    await show("plan --source albums -o plan.jsonl", mistaken)
    if await app.column("wrong_albums") != [0]:
        raise DemoFailed("the wrong formula was written")
    say("No count was harmed. The formula is put right, and the entry goes on.\n")
    await show("resume --source albums")


def _keep_report(stage: Stage) -> str:
    """The server's folder goes when the demo ends, so the page is copied out of it."""
    try:
        kept = shutil.copyfile(stage.server.folder / _REPORT, Path(_REPORT).absolute())
    except OSError as error:
        return f"It could not be saved in this folder: {error.strerror}."
    return f"Open {kept.as_uri()}"
