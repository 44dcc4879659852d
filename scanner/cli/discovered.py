"""How `discover` and `init` show what they found, and save its profile."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scanner.errors import ScannerError
from scanner.wording import printable

if TYPE_CHECKING:
    from scanner.discover.account import Discovery


Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A new file, in place of stdout.")
]


def require_new(output: Path | None) -> None:
    """Said before the search, which may be long."""
    if output and output.exists():
        raise ScannerError(f"cannot write {output}: the file exists")
    if output and not output.parent.is_dir():
        raise ScannerError(f"cannot write {output}: there is no folder {output.parent}")


def save(output: Path, text: str, next_step: str) -> str:
    try:
        with output.open("x", encoding="utf-8") as file:
            print(text, file=file)
    except OSError as error:
        raise ScannerError(f"cannot write {output}: {error.strerror}") from None
    return f"Wrote {output}. {next_step} --profile {shlex.quote(str(output))}"


def print_claims(found: "Discovery") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    sys.stdout.flush()
    columns = (Column(title, overflow="fold") for title in ("Value", "Formula"))
    drift = Column("Drifted", justify="right")
    table = Table(*columns, drift, "Confidence", box=None, pad_edge=False)
    for each in sorted(found.claims, key=lambda each: (bool(each.doubts), -each.drifted)):
        value = each.sample.label(each.column)
        drifted = f"{max(each.drifted, 0.001):.1%}" if each.differed else "none"
        if each.left_out:
            drifted += f", and {each.left_out} left out"
        table.add_row(printable(value), printable(each.formula), drifted, each.confidence)
    for reference in found.references:
        line = reference.as_json
        share = reference.orphans / max(reference.orphans + reference.agreed, 1)
        orphans = f"{max(share, 0.001):.1%}" if reference.orphans else "none"
        cells = f"{line['table']}.{line['column']}", f"refers to {line['to']}"
        table.add_row(*map(printable, cells), orphans, reference.confidence)
    if found.claims or found.references:
        width = None if sys.stderr.isatty() else 10_000
        Console(stderr=True, width=width, markup=False, highlight=False, emoji=False).print(table)
    print(
        *map(printable, [*found.caveats, found.summary, *found.advice]), sep="\n", file=sys.stderr
    )
