"""`scanner causes`."""

import json
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
from scanner.plan.binding import Binding
from scanner.profile.schemas import name_fields
from scanner.runner.source_option import choose_sources
from scanner.settings import Settings
from scanner.store.causes import ranked
from scanner.wording import printable


@command()
async def causes(
    settings: Settings,
    source: Sources = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many for a profile.")] = 20,
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that no drift has followed.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a cause.")] = False,
) -> None:
    """Rank the statements that touch watched owners, by how often drift follows them."""
    rows = []
    async with (
        installed(settings, working=False) as (db, bindings),
        db.transaction(read_only=True) as tx,
    ):
        chosen = choose_sources(bindings, source or [])
        for name, (states, sources) in _by_profile(chosen).items():
            found = await ranked(tx, [*states], [*sources], everything)
            label = name if len(states) > 1 else states.pop()
            rows += [{"profile": label, **row} for row in found[:limit]]
    for row in rows:
        if as_json:
            at = row["last_drift_at"]
            print(
                json.dumps(
                    {**row, **name_fields(row["profile"]), "last_drift_at": at and at.isoformat()}
                )
            )
            continue
        share = f"{row['drifted']:,} of {row['changes']:,} ({row['drifted'] / row['changes']:.0%})"
        who = ", ".join(filter(None, (row["application"], f"role {row['role']}")))
        print(
            printable(f"{row['profile']}/{row['source']}: drift followed {share} changes, by {who}")
        )
        print(printable(f"    {row['statement']}"))
    if not rows:
        noting = any(binding.profile.source(name).causes for binding, name in chosen)
        print(
            "No drift has followed any watched statement."
            if noting
            else "No statements are noted: give a source `watch` and `causes = true`.",
            file=sys.stderr,
        )


def _by_profile(chosen: Sequence[tuple[Binding, str]]) -> dict[str, tuple[set[str], set[str]]]:
    """The names of each profile's bindings, and of its sources."""
    grouped: dict[str, tuple[set[str], set[str]]] = {}
    for binding, source in chosen:
        states, sources = grouped.setdefault(binding.profile.name, (set(), set()))
        states.add(binding.name)
        sources.add(source)
    return grouped
