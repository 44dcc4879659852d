"""Daemons with nothing to do, observed side by side, each under its own `application_name`."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig import SQL, Process, Rig

# An entry of the server's log, whose further lines start with a tab.
_LOGGED = re.compile(r"^<(\w+)> LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)", re.MULTILINE)
_NOT_CODE = re.compile(r"""--.*|'[^']*'|"[^"]*"|(\$\w*\$)[\s\S]*?\1""")


@dataclass(frozen=True)
class Idler:
    name: str
    process: Process


@asynccontextmanager
async def idling(daemons: Sequence[tuple[Rig, Path]], settle: float) -> AsyncIterator[list[Idler]]:
    """One daemon for each database and profile, whose sources have all just been swept."""
    idlers = []
    async with AsyncExitStack() as stack:
        for number, (rig, profile) in enumerate(daemons):
            await rig.do(SQL["rest_sources"])
            name = f"idler_{number}"
            daemon = rig.daemon(profile=profile, level="info", name=name)
            idlers.append(Idler(name, await stack.enter_async_context(daemon)))
            await idlers[-1].process.ready()
        await asyncio.sleep(settle)
        yield idlers
        for idler in idlers:
            idler.process.require_running()
            assert not idler.process.events("sweep finished"), "it was not idle"


async def cpu_shares(rig: Rig, idlers: Sequence[Idler], seconds: int) -> list[tuple[float, float]]:
    """For each daemon, the share of a core that it takes, and the share that its backends take."""

    async def used() -> dict[tuple[str, int], float]:
        pids = [(name, pid) for name, pid in await rig.db.fetch(str(SQL["backends"]))]
        readings = {}
        for name, pid in (*pids, *(("own", idler.process.popen.pid) for idler in idlers)):
            with suppress(OSError):  # a backend has just ended
                readings[name, pid] = _cpu_seconds(pid)
        return readings

    before, began = await used(), time.monotonic()
    after = dict(before)
    for _ in range(seconds):  # each second, to count connections that come and go
        await asyncio.sleep(1)
        after |= await used()
    span = time.monotonic() - began
    shares = {key: (after[key] - before.get(key, 0)) / span for key in after}
    assert {idler.name for idler in idlers} <= {name for name, _ in shares}
    return [
        (
            shares["own", idler.process.popen.pid],
            sum(share for (name, _), share in shares.items() if name == idler.name),
        )
        for idler in idlers
    ]


async def statement_rates(log: Path, idlers: Sequence[Idler], seconds: int) -> list[float]:
    """Needs `log_statement = all`. A message that holds several statements counts as several."""
    with log.open() as entries:
        entries.seek(0, 2)
        await asyncio.sleep(seconds)
        text = entries.read()
    counts = Counter[str]()
    for name, sql in _LOGGED.findall(text):
        counts[name] += sum(bool(part.strip()) for part in _NOT_CODE.sub("", sql).split(";"))
    assert all(counts[idler.name] for idler in idlers), counts
    return [counts[idler.name] / seconds for idler in idlers]


def _cpu_seconds(pid: int) -> float:
    """By the clock that Linux's `clock_getcpuclockid` names. /proc counts only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)
