"""Pausing a careful source whose fuse has blown, with a reason that says what to do next."""

import shlex
from collections.abc import Sequence

from scanner.check.declared import DeclaredCheck
from scanner.findings.sighting import Look, Sighting
from scanner.store import doubts, fuses
from scanner.store.fuses import Stored
from scanner.store.page import Page


async def blow(
    page: Page, look: Look, stored: Stored, limit: str, settled: Sequence[Sighting]
) -> str:
    """Gives the reason. It names no stored value, since the status page shows it to anyone."""
    name, schema = look.source.name, page.binding.schema
    flags = f"--source {name} --schema {shlex.quote(schema)}" if schema else f"--source {name}"
    writes = page.binding.profile.action_of(look.source) == "write"
    looking = f"plan {flags} -o plan.jsonl" if writes else f"audit {flags}"
    reason = (
        f"fuse: {limit}. It would have {_intent(look, settled, writes)}, and has held all that "
        f"back. `scanner {looking}` shows it, and `scanner resume {flags}` allows it"
    )
    # The rows that the sweep under way has passed may be wrong by now too. The doubt brings
    # another sweep at once, so a resume allows that one as well.
    await fuses.blow(page, name, reason, stored.sweep + 1 if stored.under_way else stored.sweep)
    doubts.cast(page, name, "its fuse has blown")
    return reason


def _intent(look: Look, settled: Sequence[Sighting], writes: bool) -> str:
    if not (writes and isinstance(look.check, DeclaredCheck)):
        return "asked for their owners' repair"
    table, kinds = look.check.key.table.name, {sighting.finding.kind for sighting in settled}
    columns = ", ".join(value.column.name for value in look.check.plan.values)
    intents = {
        "wrong": f"rewritten {columns} in {table}",
        "missing": f"inserted rows into {table}",
        "extra": f"deleted rows from {table}",
    }
    return " and ".join(words for kind, words in intents.items() if kind in kinds)
