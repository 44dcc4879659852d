"""`scanner apply`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from scanner.cli.command import installed, paced
from scanner.cli.progress import progress_bars
from scanner.plan_file.reading import read_plan
from scanner.runner.applying import Application, Left, applications_of
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.wording import counted, difference_words, printable


@paced()
async def apply(
    settings: Settings,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `scanner plan`.")],
) -> int:
    """Write the rows of a plan that are still as it has them, and no others."""
    with read_plan(file) as plan:
        async with installed(settings) as (db, bindings):
            runner, narrowed = Runner.to_the_end(settings, db), bool(settings.schemas)
            applications = await applications_of(runner, plan, bindings, narrowed=narrowed)
            with progress_bars(logged=True) as show:
                for each in applications:
                    async for rows in each.run(show):
                        for row in rows:
                            print(_left_line(each.label, row))
                    print(*map(printable, _ending(each)), sep="\n", flush=True)
    if not applications:
        print("The plan has no rows to write.")
    return 0 if all(each.ok for each in applications) else 1


def _left_line(label: str, row: Left) -> str:
    planned = difference_words(row.kind, row.key, row.stored, row.expected)
    return "\t".join(map(printable, (label, "left", f"{planned} ({row.reason})")))


def _ending(done: Application) -> Iterator[str]:
    counts = f"{counted(done.written, 'row')} written, {done.right:,} right already"
    yield f"{done.label}: {counts}, {done.left:,} left"
    if dropped := done.part.rows - done.part.whole_rows:
        yield f"{done.label}: {counted(dropped, 'row')} left out, with groups that lack a line"
    if done.trouble:
        rest = f"{counted(done.unreached, 'row')} not reached: apply it again to go on"
        yield f"{done.label} {done.trouble}; {rest}"
    elif done.fuse_blown:
        resume = f"scanner resume --source {done.entry.name}"
        yield f"{done.label} stays paused by its fuse until `{resume}`"
