"""How fast a request reaches every owner."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.results import Contender, Figure, at_most, compared, rounds
from benchmarks.rig import SQL, Process, Rig, until
from benchmarks.sweeps import against_the_target

_REPAIR = r'^sql = """[^"]*enqueue_stats_job[^"]*"""'
# Each cause: its title, and its goal with a set-based repair.
_CAUSES = {"catalog_change": ("A catalog change", 6), "midnight": ("Midnight", 7)}
_PLAIN = 'name = "plain"\nowners.table = "auth.users"\nrepair.sql = {repair}\n'


def _delivering(daemon: Process) -> float:
    return daemon.moment("delivered", -1) - daemon.moment("ready", 0)


async def _plain_profile(rig: Rig) -> Path:
    profile = rig.server.folder / "plain.toml"
    profile.write_text(_PLAIN.format(repair=json.dumps(str(SQL["plain_repair"]))))
    await rig.do(SQL["plain_jobs"])
    rig.scanner("install", profile=profile)
    return profile


async def catalog(bench: Bench) -> AsyncIterator[Figure]:
    """With the lightest queue that there can be, which leaves the scanner's own cost the most."""
    rig, owners = Rig(bench.server, bench.parts, "catalog"), bench.parts // 10
    await rig.connect()
    await rig.do(SQL["plain_owners"].format(owners=str(owners)))
    await rig.do("vacuum analyze")
    profile = await _plain_profile(rig)

    async def alone() -> float:
        await rig.do("truncate plain_jobs")
        return await rig.do(SQL["insert_plain_jobs"])

    async def delivered() -> bool:
        return not await rig.value("change_is_pending")

    async def fan_out(*, first: bool) -> float:
        await rig.do("truncate plain_jobs, scanner.requests" if first else "truncate plain_jobs")
        await rig.do("select scanner.catalog_changed('plain')")
        async with rig.daemon("--duty-cycle", "1", profile=profile) as daemon:
            await until(delivered, daemon)
        assert await rig.value("plain_jobs_and_owners") == [owners, owners]
        return _delivering(daemon)

    first, again = partial(fan_out, first=True), partial(fan_out, first=False)
    took = await rounds(bench.runs, {"first": first, "alone": alone, "again": again})
    measure = f"A catalog change for {owners:,} owners, against one INSERT into a plain jobs table"
    yield at_most(measure, took["first"], took["alone"], 4)
    yield at_most("The same when each has a receipt already", took["again"], took["alone"], 4)


async def backlogs(bench: Bench) -> AsyncIterator[Figure]:
    rig = await bench.stats()
    owners = rig.parts // 10
    pages: dict[tuple[str, str], list[list[float]]] = defaultdict(list)

    async def alone(repair: str) -> float:
        await rig.forget()
        seconds = await rig.do(SQL[repair])
        assert await rig.value("owners_with_jobs") == owners
        return seconds

    async def delivered() -> bool:
        return bool(await rig.value("last_job") >= owners)

    async def fan_out(cause: str, repair: str) -> float:
        await rig.forget()
        await rig.do(SQL["rest_sources"])
        await rig.do(SQL[cause])
        set_based = f"sql = {json.dumps(str(SQL['set_based_repair']))}"
        profile = rig.profile(_REPAIR, set_based) if repair == "insert_jobs" else None
        async with rig.daemon("--duty-cycle", "1", profile=profile) as daemon:
            await until(delivered, daemon)
        assert await rig.value("owners_with_jobs") == owners
        pages[cause, repair].append([page["seconds"] for page in daemon.pages()])
        return _delivering(daemon)

    # Each rival runs between the two that are compared with it.
    contenders: dict[str, Contender] = {}
    for repair in ("insert_jobs", "enqueue_alone"):
        contenders[f"catalog_change {repair}"] = partial(fan_out, "catalog_change", repair)
        contenders[repair] = partial(alone, repair)
        contenders[f"midnight {repair}"] = partial(fan_out, "midnight", repair)
    took = await rounds(bench.runs, contenders)
    for cause, (title, goal) in _CAUSES.items():
        measure = (
            f"{title} for {owners:,} owners with a set-based repair, "
            "against one INSERT into the far heavier `stats_jobs`"
        )
        yield at_most(measure, took[f"{cause} insert_jobs"], took["insert_jobs"], goal)
    for cause, (title, _) in _CAUSES.items():
        measure = f"{title} with the `stats` per-user function, against that function alone"
        yield at_most(measure, took[f"{cause} enqueue_alone"], took["enqueue_alone"], 2)
    result = compared(took["enqueue_alone"], took["insert_jobs"])
    yield Figure("That function alone, against one INSERT", result)
    by_round = [[s for run in runs for s in run] for runs in zip(*pages.values(), strict=True)]
    yield against_the_target("Those pages' p99, against the target", by_round)
