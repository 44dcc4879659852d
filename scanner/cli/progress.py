"""Progress and the time left, on stderr: as bars on a terminal, or else in the log."""

import re
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from scanner.log import log
from scanner.runner.runner import ShowProgress
from scanner.wording import age, printable

_LOG_EVERY = 5.0
_RECENT = 120.0  # seconds that the rate is taken over, which is many turns of a hold


class TimeLeft:
    """Goes by this command's recent rate, so what an earlier command did is not taken for speed."""

    def __init__(self) -> None:
        self._samples: dict[str, deque[tuple[float, int]]] = {}

    def of(self, label: str, done: int, total: int, now: float) -> float | None:
        samples = self._samples.setdefault(label, deque())
        if samples and (done < samples[-1][1] or not samples[-1][1]):
            samples.clear()  # it has begun again, or had not begun
        if not samples or now >= samples[-1][0] + 1:
            samples.append((now, done))
        while len(samples) > 2 and samples[1][0] <= now - _RECENT:
            samples.popleft()
        then, before = samples[0]
        if not before < done < total:
            return None
        return (total - done) * (now - then) / (done - before)


@contextmanager
def progress_bars(*, logged: bool = False) -> Iterator[ShowProgress]:
    """With no terminal, `logged` gives a line now and then."""
    if not sys.stderr.isatty():
        yield _now_and_then() if logged else lambda *_: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = (
        *(TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()),
        *(TextColumn("{task.completed:,}"), TextColumn("{task.fields[left]}")),
    )
    time_left = TimeLeft()
    bars: dict[str, TaskID] = {}
    # Results must stay on stdout when that is a pipe, and above the bars when it is not.
    with Progress(*columns, console=console, redirect_stdout=sys.stdout.isatty()) as progress:

        def show(label: str, done: int, total: int) -> None:
            bar = re.sub("@.*", "", label)  # tenants take turns in their profile's
            if bar not in bars:
                bars[bar] = progress.add_task("", total=None, left="")
            # An estimate that has been passed must not make the bar look finished.
            whole = total if total >= done else done * 1.05
            text = escape(printable(label))
            seconds = time_left.of(label, done, total, time.monotonic())
            left = "" if seconds is None else f"about {age(seconds)} left"
            progress.update(bars[bar], completed=done, total=whole, description=text, left=left)

        yield show


def _now_and_then() -> ShowProgress:
    last, time_left = time.monotonic(), TimeLeft()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last
        now = time.monotonic()
        seconds = time_left.of(label, done, total, now)
        if now - last >= _LOG_EVERY:
            last = now
            log.info(label, done=done, total=total, seconds_left=seconds and round(seconds))

    return show
