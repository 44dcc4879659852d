"""`scanner discover`.

It imports `scanner.discover` only when run, so that the other commands start without it.
"""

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
    from scanner.discover.ranking import Claim


@paced(tenants=False)
async def discover(
    settings: Settings,
    output: Output = None,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this schema. May be repeated.")
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a value.")] = False,
) -> None:
    """Find the derived values and how many are wrong, read-only, and print a profile of them."""
    from scanner.discover import entries, search

    require_new(output)
    async with settings.database() as db:
        with progress_bars(logged=True) as show:
            runner = Runner.to_the_end(settings, db)
            found = await search.discover(runner, schema or [], table or [], show)
    text = entries.profile_text(found, found.database)
    if as_json:
        for claim in found.claims:
            print(_json_line(claim), flush=True)
    elif not (output and found.claims):
        print_source(text)
    print_claims(found)
    if output and found.claims:
        hint = save(output, text, "To list the rows that differ, run: scanner audit")
        print(hint, file=sys.stderr)


def _json_line(claim: "Claim") -> str:
    guess, evidence = claim.guess, claim.evidence
    return json.dumps(
        {
            "table": guess.path.start.table.name,
            "column": guess.column.name,
            "formula": guess.formula,
            "agreed": evidence.agreed,
            "differed": len(evidence.wrong),
            "sampled": len(evidence.rows),
            "alternatives": [other.formula for other in claim.alternatives],
        }
    )
