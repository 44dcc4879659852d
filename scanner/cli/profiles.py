"""`scanner init` and `scanner doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from scanner.cli.command import HOLDS, command, connected, print_source
from scanner.doctor.diagnosis import blind_holds, diagnose
from scanner.doctor.report import Severity
from scanner.errors import ScannerError
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.wording import printable


@command()
async def init(
    settings: Settings,
    table: Annotated[str, typer.Argument(help="As in SQL, with its schema if needed.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file, in place of stdout.")
    ] = None,
) -> None:
    """Write a commented starter profile for a table."""
    from scanner.plan.starter import starter_profile  # the others start faster without Jinja

    async with settings.database() as db, db.transaction(read_only=True) as tx:
        text = await starter_profile(tx, table)
    if output is None:
        print_source(text)
        return
    try:
        with output.open("x", encoding="utf-8") as file:
            print(text, file=file)
    except OSError as error:
        raise ScannerError(f"cannot write {output}: {error.strerror}") from None
    print(f"Wrote {output}. Write its formula, then run: scanner doctor --profile {output}")


@command(*HOLDS)
async def doctor(settings: Settings) -> int:
    """Check the profiles against the database, read-only, and say how to mend each problem."""
    total = 0
    async with connected(settings) as (db, bindings):
        for binding in bindings:
            remarks = await diagnose(db, binding)
            remarks += await blind_holds(Holds.of(settings, db), binding.profile)
            for remark in remarks:
                print(*map(printable, remark.lines), sep="\n")
            count = sum(remark.severity is not Severity.NOTE for remark in remarks)
            print(f"{binding.name}: {count or 'no'} problem{'s' * (count != 1)}")
            total += count
    return 1 if total else 0
