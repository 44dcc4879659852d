"""`scanner causes`."""

import json
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from scanner.cli.command import Sources, command, installed
from scanner.observe.causes import Row, likeliest_causes, lines_by_tenant
from scanner.runner.source_option import choose_sources
from scanner.settings import Settings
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
    async with installed(settings, working=False) as (db, bindings):
        chosen = choose_sources(bindings, source or [])
        rows = await likeliest_causes(db, chosen, limit, everything)
    if as_json:
        for row in rows:
            for line in lines_by_tenant(row, everything):
                print(json.dumps(line))
    else:
        _print_ranking(rows)
    if not rows:
        noting = any(binding.profile.source(name).causes for binding, name in chosen)
        print(
            "No drift has followed any watched statement."
            if noting
            else "No statements are noted: give a source `watch` and `causes = true`.",
            file=sys.stderr,
        )


def _print_ranking(rows: Sequence[Row]) -> None:
    begun = set()
    for row in rows:
        name = f"{row['profile']}/{row['source']}"
        if name not in begun and row["drifted"] and not row["enough_evidence"]:
            print(printable(f"{name}: too little evidence to name a cause. These are suspects:"))
        begun.add(name)
        share = f"{row['drifted']:,} of {row['changes']:,} ({row['drifted'] / row['changes']:.0%})"
        who = ", ".join(filter(None, (row["application"], f"role {row['role']}")))
        print(printable(f"{name}: drift followed {share} changes, by {who}"))
        print(printable(f"    {row['statement']}"))
