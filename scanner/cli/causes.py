"""`scanner causes`."""

import json
import sys
from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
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
        chosen = {*choose_sources(bindings, source or [])}
        for binding in bindings:
            names = [name for name in binding.source_names if (binding, name) in chosen]
            rows += (await ranked(tx, binding.name, names, everything))[:limit]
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
