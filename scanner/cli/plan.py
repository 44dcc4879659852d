"""`scanner plan`."""

import shlex
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from scanner.cli.command import Sources, connected, paced
from scanner.cli.progress import progress_bars
from scanner.plan_file.summary import Change, ColumnSummary, EntrySummary
from scanner.runner.planning import make_plan
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.wording import age, counted, difference_words, not_compared_words, printable

_HEADINGS = ("column", "rows", "inserts", "deletes", "to NULL", "smallest", "median", "largest")


@paced("jobs")
async def plan(
    settings: Settings,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Write the plan here.")
    ],
    source: Sources = None,
) -> None:
    """Put in a file what the declared entries would write. It only reads, and needs no install."""
    async with connected(settings) as (db, bindings):
        with progress_bars(logged=True) as show:
            runner = Runner.to_the_end(settings, db)
            summaries = await make_plan(runner, bindings, source or [], output, show)
    for summary in summaries:
        print(*map(printable, _lines(summary)), sep="\n")
    if rows := sum(summary.rows for summary in summaries):
        command = f"scanner apply {shlex.quote(str(output))}"
        print(printable(f"{output} has {counted(rows, 'row')}. To write them: {command}"))
    else:
        print(printable(f"{output} has no rows: there is nothing to write."))


def _lines(summary: EntrySummary) -> Iterator[str]:
    label = f"{summary.profile}/{summary.source}"
    if summary.left_out:
        yield f"{label} was left out: {summary.left_out}"
        if not summary.examined:
            return
    yield f"{label}: {counted(summary.examined, 'row')} examined, {summary.rows:,} to write"
    if summary.columns:
        table = [_HEADINGS, *map(_cells, summary.columns.values())]
        widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
        for name, *cells in table:
            yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    for row in summary.examples:
        tenant = f"in {row.tenant}, " if row.tenant else ""
        yield f"  such as {tenant}{difference_words(row.kind, row.key, row.stored, row.expected)}"
    for count, why in (
        (summary.guarded, "that a guard holds back, or whose group cannot be written"),
        (summary.reported, "missing or extra, which the entry only reports"),
        (summary.changing, "that kept changing"),
        (summary.skipped, "on which the formula fails"),
        (summary.too_long, "too long for a line"),
    ):
        if count:
            yield f"  not in the plan: {counted(count, 'row')} {why}"
    if summary.not_compared:
        yield f"  not in the plan: {not_compared_words(summary.not_compared)}"


def _cells(column: ColumnSummary) -> tuple[str, ...]:
    counts = (column.rows, column.inserts, column.deletes, column.nulled)
    changes = (column.smallest, column.median, column.largest)
    return (column.column or "(rows)", *(f"{n:,}" for n in counts), *map(_change_words, changes))


def _change_words(change: Change | None) -> str:
    if change is None:
        return "-"
    if not isinstance(change, timedelta):
        return f"{change:+,}"
    seconds = change.total_seconds()
    if abs(seconds) < 1:
        return f"{seconds:+g}s"
    return ("-" if seconds < 0 else "+") + age(abs(seconds))
