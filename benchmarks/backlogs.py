"""How fast a request reaches every owner."""

import json
from collections.abc import AsyncIterator
from functools import partial

from benchmarks.results import Figure, at_most, medians, p99
from benchmarks.rig import SQL, Rig, until
from benchmarks.sweeps import TARGET


async def backlogs(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    owners = rig.parts // 10
    durations: list[float] = []

    async def insert() -> float:
        await rig.forget()
        return await rig.do(SQL["insert_jobs"])

    async def enqueue() -> float:
        await rig.forget()
        return await rig.do(SQL["enqueue_alone"])

    async def delivered() -> bool:
        return bool(await rig.value("last_job") >= owners)

    async def fan_out(cause: str, set_based: bool) -> float:
        await rig.forget()
        await rig.do(SQL["rest_sources"])
        await rig.do(SQL[cause])
        repair = f"sql = {json.dumps(str(SQL['set_based_repair']))}"
        profile = rig.profile(r'^sql = """\nwith[^"]*"""', repair) if set_based else None
        async with rig.daemon("--duty-cycle", "1", profile=profile) as daemon:
            await until(delivered)
        assert await rig.value("owners_with_jobs") == owners
        durations.extend(page["seconds"] for page in daemon.pages())
        return daemon.moment("delivered", -1) - daemon.moment("ready", 0)

    causes = {"midnight": "Midnight", "catalog_change": "A global catalog change"}
    repairs = {True: "that same statement", False: "the stats profile's per-user function"}
    contenders = {
        f"{name}, {owners:,} owners, against one `INSERT ... SELECT`; repair by {repair}": partial(
            fan_out, cause, set_based
        )
        for set_based, repair in repairs.items()
        for cause, name in causes.items()
    }
    took = await medians(runs, {"insert": insert, "enqueue": enqueue, **contenders})
    for measure in contenders:
        yield at_most(measure, took[measure], took["insert"], 10)
    alone = f"{took['enqueue'] / took['insert']:.2f}x ({took['enqueue']:.3g} s)"
    yield Figure("That per-user function alone, with no scanner", alone)
    yield at_most(
        "Their pages' p99, against the target", p99(durations) * 1e3, TARGET * 1e3, 2, "ms"
    )
