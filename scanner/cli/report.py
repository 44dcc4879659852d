"""`scanner report`.

It imports `scanner.report` only when run, so that the other commands start without it.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from scanner.cli.command import Sources, paced, print_failures
from scanner.cli.progress import progress_bars
from scanner.profile.loading import load_profiles
from scanner.runner.runner import Runner
from scanner.settings import Settings
from scanner.wording import printable


@paced("jobs")
async def report(
    settings: Settings,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Write the page here.")
    ],
    source: Sources = None,
    no_values: Annotated[
        bool, typer.Option("--no-values", help="Leave out all that is stored in rows, keys too.")
    ] = False,
) -> int:
    """Write a page that shows what is wrong, read-only. With no profile, it discovers one."""
    from scanner.report import page, saving, survey, words

    saving.require_writable(output)
    named = settings.profile if "profile" in settings.model_fields_set else None
    profiles = load_profiles(named) if named else None
    async with settings.database() as db:
        with progress_bars(logged=True) as show:
            runner = Runner.to_the_end(settings, db)
            found = await survey.take_survey(runner, profiles, settings.schemas, source or [], show)
    saving.save(output, page.Page(found, named, values=not no_values).html())
    print(printable(f"{words.verdict(found)}. Wrote {output}"), flush=True)

    audits = [each.audit for each in found.checked]
    for audit in audits:
        for problem in audit.tally.problems:
            print(printable(f"{audit.binding.name}/{audit.source}: {problem}"), file=sys.stderr)
    if refusals := [audit.refusal for audit in audits if audit.refusal]:
        return print_failures(*refusals)
    return 0 if not found.found and all(audit.tally.ok for audit in audits) else 1
