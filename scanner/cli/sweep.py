"""`scanner sweep`."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from scanner.cli.command import Sources, installed, paced
from scanner.cli.progress import progress_bars
from scanner.cli.tallies import print_tallies
from scanner.runner.runner import Runner
from scanner.runner.sweep import sweep_all
from scanner.settings import Settings


@paced("jobs", "journal_keep", "replica_url")
async def sweep(
    settings: Settings,
    source: Sources = None,
    until_clean: Annotated[
        bool, typer.Option("--until-clean", help="Repeat until a round changes nothing.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Wait to see each repair heal, and exit 1 if not.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish a sweep that was stopped, and begin no other.")
    ] = False,
) -> int:
    """Check every row once, at full speed, and mend or deliver what is found."""
    async with installed(settings) as (db, bindings):
        with _stoppable(), progress_bars(logged=True) as show:
            runner, wanted = Runner.to_the_end(settings, db), source or []
            tallies = await sweep_all(
                runner,
                bindings,
                wanted,
                show,
                until_clean=until_clean,
                verify=verify,
                resume=resume,
            )
    return print_tallies(tallies, "rows examined")


@contextmanager
def _stoppable() -> Iterator[None]:
    """SIGTERM rolls the page back as Ctrl-C does. A container's first process would ignore it."""
    loop, task, terminated = asyncio.get_running_loop(), asyncio.current_task(), False

    def terminate() -> None:
        nonlocal terminated
        assert task is not None
        terminated = task.cancel()

    loop.add_signal_handler(signal.SIGTERM, terminate)
    try:
        yield
    except asyncio.CancelledError:
        print("scanner: stopped. To go on from here, run it again with --resume", file=sys.stderr)
        if terminated:
            raise typer.Exit(128 + signal.SIGTERM) from None
        raise
    finally:
        loop.remove_signal_handler(signal.SIGTERM)
