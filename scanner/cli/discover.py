"""`scanner discover`.

It imports `scanner.discover` only when run, so that the other commands start without it.
"""

import gc
import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from scanner.cli.command import paced, print_source
from scanner.cli.discovered import Output, print_claims, require_new, save
from scanner.cli.progress import progress_bars
from scanner.runner.runner import Runner
from scanner.settings import Settings

if TYPE_CHECKING:
    from scanner.discover.found import Found


@paced("jobs", tenants=False)
async def discover(
    settings: Settings,
    output: Output = None,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this schema. May be repeated.")
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table. May be repeated.")
    ] = None,
    relation: Annotated[
        list[str] | None,
        typer.Option(metavar="CHILD.COL=PARENT.COL", help="A relation to follow. May be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a value.")] = False,
) -> None:
    """Find the derived values and how many are wrong, read-only, and print a profile of them."""
    from scanner.discover import entries, search

    require_new(output)
    gc.set_threshold(1_000_000)  # it makes millions of small objects, and hardly a cycle
    async with settings.database() as db:
        with progress_bars(logged=True) as show:
            runner = Runner.to_the_end(settings, db)
            found = await search.discover(runner, schema or [], table or [], show, relation or [])
    text = entries.profile_text(found, found.database)
    file = output if found.claims or found.references else None
    if as_json:
        for claim in found.claims:
            print(_json_line(claim), flush=True)
        for reference in found.references:
            print(json.dumps(reference.as_json), flush=True)
    elif not file:
        print_source(text)
    print_claims(found)
    if file:
        step = "To list the rows that differ, run"
        if not (found.has_sure_values or found.has_references):
            step = "Nothing in it is sure. Take the # off the entries that you agree with, then run"
        hint = save(file, text, f"{step}: scanner audit")
        print(hint, file=sys.stderr)


def _json_line(value: "Found") -> str:
    fields = {
        "kind": "value",
        "table": value.sample.table.name,
        "column": value.column.name,
        "formula": value.formula,
        "agreed": value.agreed,
        "differed": value.differed,
        "sampled": value.sampled,
        "alternatives": value.alternatives,
        "confidence": value.confidence,
        "doubts": value.doubts,
    }
    optional = {"where": value.where, "tolerance": value.tolerance}
    return json.dumps(fields | {name: each for name, each in optional.items() if each})
