"""Progress bars on stderr, when that is a terminal."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scanner.log import log
from scanner.runner.runner import ShowProgress
from scanner.wording import printable

_LOG_EVERY = 5.0


@contextmanager
def progress_bars(*, logged: bool = False) -> Iterator[ShowProgress]:
    """With no terminal, `logged` gives a line now and then, for work that has no other output."""
    if not sys.stderr.isatty():
        yield _now_and_then() if logged else lambda *_: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID, TextColumn

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = (*Progress.get_default_columns(), TextColumn("{task.completed:,}"))
    bars: dict[str, TaskID] = {}
    # Results must stay on stdout when that is a pipe, and above the bars when it is not.
    with Progress(*columns, console=console, redirect_stdout=sys.stdout.isatty()) as progress:

        def show(label: str, done: int, total: int) -> None:
            bar = re.sub("@.*", "", label)  # tenants take turns in their profile's
            if bar not in bars:
                bars[bar] = progress.add_task("", total=None)
            # An estimate that has been passed must not make the bar look finished.
            whole = total if total >= done else done * 1.05
            text = escape(printable(label))
            progress.update(bars[bar], completed=done, total=whole, description=text)

        yield show


def _now_and_then() -> ShowProgress:
    last = time.monotonic()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_EVERY:
            last = time.monotonic()
            log.info(label, done=done, total=total)

    return show
