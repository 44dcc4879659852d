"""`scanner history`."""

import json
import sys
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from scanner.cli import moments
from scanner.cli.command import Owners, Since, Sources, command, installed
from scanner.profile.schemas import state_name
from scanner.runner.source_option import choose_sources
from scanner.settings import Settings
from scanner.store import journal
from scanner.store.page import database_time
from scanner.wording import ascii_json, change_words, printable


@command()
async def history(
    settings: Settings,
    source: Sources = None,
    owner: Owners = None,
    since: Since = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an entry.")] = False,
) -> None:
    """List what was written, and whose repair was requested, newest first."""
    async with (
        installed(settings, working=False) as (db, bindings),
        db.transaction(read_only=True) as tx,
    ):
        sources = [(binding.name, name) for binding, name in choose_sources(bindings, source or [])]
        start = moments.since(since, await database_time(tx)) if since else None
        # The journal has a key as its type writes it, and a UUID is often pasted in upper case.
        owners = owner and [*owner, *(text.strip().lower() for text in owner if "-" in text)]
        lines = await journal.history(tx, sources, limit, owners=owners or None, since=start)
    in_place = {b.name for b in bindings if b.profile.repair and b.profile.repair.in_place}
    for line in lines:
        print(ascii_json(line) if as_json else _entry_line(json.loads(line), in_place))
    if not lines:
        print("The journal has no such entries.", file=sys.stderr)


def _entry_line(entry: dict[str, Any], in_place: set[str]) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone(UTC)
    if entry["action"] == "request":
        detail = entry["detail"]
        shown = detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False)
        words = entry["owner"] + ("" if detail is None else f": {shown}")
    else:
        words = change_words(entry["key"], entry["before"] or {}, entry["after"] or {})
    label = f"{state_name(entry['profile'], entry.get('schema'))}/{entry['source']}"
    parts = [str(entry["id"]), f"{at:%Y-%m-%dT%H:%M:%SZ}", label]
    repaired = entry["action"] == "request" and entry["profile"] in in_place
    parts += ["repaired" if repaired else entry["action"], words]
    parts += filter(None, (entry["outcome"], "undone" if entry["undone"] else None))
    return "\t".join(map(printable, parts))
