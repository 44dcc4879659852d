"""Running the engine inside someone else's program, in a thread and an event loop of its own.

So it does not matter whether the caller has a loop running, nor which kind it prefers.
"""

import asyncio
import atexit
import json
import sys
import threading
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import asyncpg

from scanner.check.findings import Finding
from scanner.db.database import Database
from scanner.db.failures import refusal
from scanner.errors import ScannerError
from scanner.install.installing import require_installed
from scanner.log import embedded, without_passwords
from scanner.plan.binding import Binding
from scanner.plan_file.reading import read_plan
from scanner.profile.loading import load_profiles
from scanner.profile.model import Profile
from scanner.profile.schemas import name_fields
from scanner.runner.applying import applications_of
from scanner.runner.audit import audits_of
from scanner.runner.planning import make_plan
from scanner.runner.runner import Runner
from scanner.runner.sweep import sweep_all
from scanner.settings import Settings, load_settings
from scanner.tenants.admission import admit_all
from scanner.tenants.finding import bind
from scanner.wording import counted, key_words, not_compared_words

T = TypeVar("T")
Fields = dict[str, Any]

_MOST_NAMED = 1000  # of the rows that an apply has left
# The fields of `Totals` that are sums, each with its name in a tally.
_COUNTS = {
    "examined": "examined",
    "written": "written",
    "requested": "enqueued",
    "covered": "covered",
    "retries": "undelivered",
    "skipped": "skipped",
    "relayed": "relayed",
    "unrelayed": "unrelayed",
}


async def audit(
    url: str,
    profile: str,
    sources: Sequence[str],
    owners: Sequence[str] | None,
    schemas: Sequence[str],
    remarks: list[str],
) -> AsyncGenerator[list[Fields], None]:
    """It adds to `remarks` what the caller is to be warned of."""
    settings, profiles = _load(url, profile)
    problems = []
    async with settings.database() as db:
        runner, bindings = Runner.to_the_end(settings, db), await bind(db, profiles, schemas)
        for each in await audits_of(runner, bindings, sources, owners, _show_nothing):
            async with aclosing(each.findings()) as found:
                async for page in found:
                    yield [_fields(each.binding.name, each.source, one) for one in page]
            label, tally = f"{each.binding.name}/{each.source}", each.tally
            if each.refusal:
                problems.append(str(each.refusal))
            problems += [f"{label} {problem}" for problem in tally.problems]
            if tally.skipped:
                problems.append(f"{label}: the check fails on {counted(tally.skipped, 'row')}")
            remarks += [f"{label}: {not_compared_words(n)}" for n in tally.not_compared.values()]
    if problems:
        raise ScannerError("; ".join(problems))


async def sweep(url: str, profile: str, schemas: Sequence[str]) -> AsyncGenerator[Fields, None]:
    settings, profiles = _load(url, profile)
    async with settings.database() as db:
        bindings = await _installed(db, profiles, schemas)
        tallies = await sweep_all(Runner.to_the_end(settings, db), bindings, [], _show_nothing)
    counts = {
        name: sum(getattr(tally, own) for tally in tallies.values())
        for name, own in _COUNTS.items()
    }
    yield counts | {
        "ok": all(tally.ok for tally in tallies.values()),
        "reported": sum(sum(tally.reported.values()) for tally in tallies.values()),
        "not_compared": sum(sum(tally.not_compared.values()) for tally in tallies.values()),
        "problems": tuple(
            f"{binding.name}: {problem}"
            for binding, tally in tallies.items()
            for problem in (*tally.problems, *filter(None, [tally.relay_error]))
        ),
    }


async def plan(
    url: str, profile: str, path: str, sources: Sequence[str], schemas: Sequence[str]
) -> AsyncGenerator[Fields, None]:
    settings, profiles = _load(url, profile)
    async with settings.database() as db:
        runner, bindings = Runner.to_the_end(settings, db), await bind(db, profiles, schemas)
        entries = await make_plan(runner, bindings, sources, Path(path), _show_nothing)
    counts = {
        name: sum(getattr(entry, name) for entry in entries)
        for name in ("examined", "rows", "guarded", "reported", "changing", "not_compared")
    }
    yield counts | {
        "skipped": sum(entry.skipped + entry.too_long for entry in entries),
        "columns": [
            {"profile": entry.profile, "source": entry.source, **asdict(column)}
            for entry in entries
            for column in entry.columns.values()
        ],
        "left_out": tuple(f"{e.profile}/{e.source}: {e.left_out}" for e in entries if e.left_out),
    }


async def apply(
    url: str, profile: str, path: str, schemas: Sequence[str]
) -> AsyncGenerator[Fields, None]:
    settings, profiles = _load(url, profile)
    named: list[str] = []
    with read_plan(Path(path)) as read:
        async with settings.database() as db:
            runner = Runner.to_the_end(settings, db)
            bindings = await _installed(db, profiles, schemas)
            applied = await applications_of(runner, read, bindings, narrowed=bool(schemas))
            for each in applied:
                async for left in each.run(_show_nothing):
                    for row in left[: _MOST_NAMED - len(named)]:
                        named.append(f"{each.label}: {key_words(row.key)}: {row.reason}")
    yield {
        "ok": all(each.ok for each in applied),
        "written": sum(each.written for each in applied),
        "right": sum(each.right for each in applied),
        "left": sum(each.left for each in applied),
        "problems": (*(f"{each.label} {each.trouble}" for each in applied if each.trouble), *named),
    }


async def _installed(
    db: Database, profiles: Sequence[Profile], schemas: Sequence[str]
) -> list[Binding]:
    bindings = await bind(db, profiles, schemas)
    await require_installed(db, bindings)
    await admit_all(db, bindings, profiles)
    return bindings


def _load(url: str, profile: str) -> tuple[Settings, list[Profile]]:
    settings = load_settings(database_url=url, profile=profile, duty_cycle=1)
    return settings, load_profiles(profile)


def _show_nothing(*_: object) -> None:
    pass


def _fields(name: str, source: str, finding: Finding) -> Fields:
    fields = {**name_fields(name), "source": source, "owner": finding.owner}
    detail = json.loads(finding.detail or "null", parse_float=Decimal)
    if not finding.has_values:
        return fields | {"detail": detail}
    return fields | {"kind": finding.kind, "guarded": finding.guarded, **detail}


def blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Each item is made only when it is asked for. Ctrl-C, or closing this, ends the work."""
    worker = _Worker(items)
    atexit.register(worker.stop)
    try:
        worker.start()
        while answer := worker.answers.get():
            if isinstance(answer, list):
                yield answer[0]
                worker.ask()
            else:
                raise answer
    finally:
        worker.stop()
        atexit.unregister(worker.stop)


class _Worker(threading.Thread, Generic[T]):
    """Answers with each item in a list of one, and then with an empty list or a failure."""

    def __init__(self, items: AsyncGenerator[T, None]) -> None:
        super().__init__(name="scanner", daemon=True)
        self.answers: SimpleQueue[list[T] | Exception] = SimpleQueue()
        self._asked = asyncio.Semaphore(0)
        self._loop = asyncio.SelectorEventLoop()
        self._task = self._loop.create_task(self._serve(items))

    def run(self) -> None:
        # Leaving a runner ends the tasks and threads that are left, and closes the sockets.
        with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_until_complete(self._task)

    def ask(self) -> None:
        self._loop.call_soon_threadsafe(self._asked.release)

    def stop(self) -> None:
        # After a fork, or once the interpreter is being torn down, the thread would never answer.
        if not self.is_alive() or sys.is_finalizing():
            return
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._task.cancel)
        if threading.current_thread() is not self:  # the garbage collector runs in any thread
            self.join()

    async def _serve(self, items: AsyncGenerator[T, None]) -> None:
        embedded.set(True)
        try:
            async with aclosing(items):
                async for item in items:
                    if self._task.cancelling():  # the cancellation was lost on its way
                        return
                    self.answers.put([item])
                    await self._asked.acquire()
        except (ScannerError, asyncpg.PostgresError) as error:
            # A new one, because the old one's frames and chain of exceptions hold the URL.
            message = str(error if isinstance(error, ScannerError) else refusal(error))
            self.answers.put(ScannerError(without_passwords(message)))
        except Exception as error:
            self.answers.put(error)
        else:
            self.answers.put([])
