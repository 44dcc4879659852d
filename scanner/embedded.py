"""Running the engine inside someone else's program, in a thread and an event loop of its own.

So it does not matter whether the caller has a loop running, nor which kind it prefers.
"""

import asyncio
import json
import threading
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, suppress
from decimal import Decimal
from typing import Any, TypeVar

import asyncpg

from scanner.check.findings import Finding
from scanner.db.failures import refusal
from scanner.errors import ScannerError
from scanner.log import embedded
from scanner.plan.binding import Binding
from scanner.plan.install import require_installed
from scanner.profile.loading import load_profiles
from scanner.runner.audit import audits_of
from scanner.runner.runner import Runner
from scanner.runner.sweep import sweep_all
from scanner.settings import Settings, load_settings

T = TypeVar("T")
Fields = dict[str, Any]


def audit(
    url: str, profile: str, sources: Sequence[str], owners: Sequence[str] | None
) -> Iterator[Fields]:
    settings, bindings = _load(url, profile)

    async def pages() -> AsyncGenerator[list[Fields], None]:
        problems = []
        async with settings.database() as db:
            runner = Runner.to_the_end(settings, db)
            for each in await audits_of(runner, bindings, sources, owners, _show_nothing):
                async with aclosing(each.findings()) as found:
                    async for page in found:
                        yield [_fields(each.binding.name, each.source, one) for one in page]
                label, tally = f"{each.binding.name}/{each.source}", each.tally
                problems += [f"{label} {problem}" for problem in tally.problems]
                problems += [f"{label}: the check fails on {tally.skipped:,} rows"] * bool(
                    tally.skipped
                )
        if problems:
            raise ScannerError("; ".join(problems))

    return (fields for page in _blocking(pages()) for fields in page)


def sweep(url: str, profile: str) -> Fields:
    settings, bindings = _load(url, profile)

    async def totals() -> AsyncGenerator[Fields, None]:
        async with settings.database() as db:
            await require_installed(db, bindings)
            tallies = await sweep_all(Runner.to_the_end(settings, db), bindings, [], _show_nothing)
        counts = {
            name: sum(getattr(tally, own) for tally in tallies.values())
            for name, own in _COUNTS.items()
        }
        yield counts | {
            "ok": all(tally.ok for tally in tallies.values()),
            "reported": sum(sum(tally.reported.values()) for tally in tallies.values()),
            "problems": tuple(
                f"{binding.name}: {problem}"
                for binding, tally in tallies.items()
                for problem in (*tally.problems, *filter(None, [tally.relay_error]))
            ),
        }

    (fields,) = _blocking(totals())
    return fields


_COUNTS = {
    **{
        name: name for name in ("examined", "written", "covered", "skipped", "relayed", "unrelayed")
    },
    "requested": "enqueued",
    "retries": "undelivered",
}


def _load(url: str, profile: str) -> tuple[Settings, list[Binding]]:
    # An empty one would fall back on the environment, and a test could reach another database.
    if not (isinstance(url, str) and url.strip()):
        raise ScannerError("the database URL must be a string, and not empty")
    settings = load_settings(database_url=url, profile=profile, duty_cycle=1)
    return settings, [Binding(each) for each in load_profiles(profile)]


def _show_nothing(*_: object) -> None:
    pass


def _fields(profile: str, source: str, finding: Finding) -> Fields:
    fields = {"profile": profile, "source": source, "owner": finding.owner}
    detail = json.loads(finding.detail or "null", parse_float=Decimal)
    return fields | (
        {"detail": detail} if finding.row is None else {"kind": finding.kind, **detail}
    )


def _blocking(items: AsyncGenerator[T, None]) -> Iterator[T]:
    """Each item is made only when it is asked for. Ctrl-C, or closing this, ends the work."""
    loop = asyncio.SelectorEventLoop()
    thread = threading.Thread(target=loop.run_forever, name="scanner", daemon=True)
    turn = asyncio.Lock()

    async def advance() -> list[T]:
        embedded.set(True)
        async with turn:
            return [await anext(items)]

    async def finish() -> None:
        embedded.set(True)
        async with turn:
            await items.aclose()
        await loop.shutdown_asyncgens()
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    thread.start()
    try:
        while True:
            future = asyncio.run_coroutine_threadsafe(advance(), loop)
            try:
                (item,) = future.result()
            except StopAsyncIteration:
                return
            except asyncpg.PostgresError as error:
                raise refusal(error) from None
            finally:
                future.cancel()
            yield item
    finally:
        # At the interpreter's exit the thread has stopped, and would never answer.
        if threading.main_thread().is_alive():
            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(finish(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
