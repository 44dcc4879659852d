"""`scanner discover` and `scanner init`.

They import `scanner.discover` only when run, so that the other commands start without it.
"""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scanner.cli.command import paced, print_source
from scanner.cli.progress import progress_bars
from scanner.errors import ScannerError
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.wording import printable

if TYPE_CHECKING:
    from scanner.discover.ranking import Claim
    from scanner.discover.search import Discovery

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A new file, in place of stdout.")
]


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

    _require_new(output)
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
    _describe(found)
    if output and found.claims:
        hint = _save(output, text, "To list the rows that differ, run: scanner audit")
        print(hint, file=sys.stderr)


@paced(tenants=False)
async def init(
    settings: Settings,
    table: Annotated[str, typer.Argument(help="As in SQL, with its schema if needed.")],
    output: Output = None,
) -> None:
    """Write a profile for a table: of what discovery finds in it, or else one to fill in."""
    from scanner.discover import entries, search, starter

    _require_new(output)
    async with settings.database() as db:
        async with db.transaction(read_only=True) as tx:
            named = await starter.named_table(tx, table)
            text = await starter.starter_profile(tx, named)
        found = search.Discovery()
        if named.kind != "m":
            with progress_bars(logged=True) as show:
                found = await search.discover(
                    Runner.to_the_end(settings, db), [], [named.name], show
                )
            _describe(found)
    if found.claims:
        text = entries.profile_text(found, named.alias)
    if output is None:
        print_source(text)
    else:
        first = "Read" if found.claims else "Write"
        print(_save(output, text, f"{first} its formulas, then run: scanner doctor"))


def _require_new(output: Path | None) -> None:
    """Said before the search, which may be long."""
    if output and output.exists():
        raise ScannerError(f"cannot write {output}: the file exists")
    if output and not output.parent.is_dir():
        raise ScannerError(f"cannot write {output}: there is no folder {output.parent}")


def _save(output: Path, text: str, next_step: str) -> str:
    try:
        with output.open("x", encoding="utf-8") as file:
            print(text, file=file)
    except OSError as error:
        raise ScannerError(f"cannot write {output}: {error.strerror}") from None
    return f"Wrote {output}. {next_step} --profile {shlex.quote(str(output))}"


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


def _describe(found: "Discovery") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    sys.stdout.flush()
    columns = (Column(title, overflow="fold") for title in ("Value", "Formula"))
    table = Table(*columns, Column("Drifted", justify="right"), box=None, pad_edge=False)
    for claim in sorted(found.claims, key=lambda claim: -claim.evidence.drifted):
        guess, share = claim.guess, claim.evidence.drifted
        value = f"{guess.path.start.table.name}.{guess.column.quoted}"
        drifted = f"{max(share, 0.001):.1%}" if claim.evidence.wrong else "none"
        table.add_row(printable(value), printable(guess.formula), drifted)
    if found.claims:
        width = None if sys.stderr.isatty() else 10_000
        Console(stderr=True, width=width, markup=False, highlight=False, emoji=False).print(table)
    print(*map(printable, [*found.caveats, found.summary]), sep="\n", file=sys.stderr)
