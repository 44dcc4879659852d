"""Progress bars on stderr, when that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scanner.runner.runner import ShowProgress


@contextmanager
def progress_bars() -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return

    from rich.console import Console
    from rich.progress import Progress, TaskID, TextColumn

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = (*Progress.get_default_columns(), TextColumn("{task.completed:,}"))
    bars: dict[str, TaskID] = {}
    # Results must stay on stdout when that is a pipe, and above the bars when it is not.
    with Progress(*columns, console=console, redirect_stdout=sys.stdout.isatty()) as progress:

        def show(label: str, done: int, total: int) -> None:
            if label not in bars:
                bars[label] = progress.add_task(label, total=None)
            # An estimate that has been passed must not make the bar look finished.
            whole = total if total >= done else done * 1.05
            progress.update(bars[label], completed=done, total=whole)

        yield show
