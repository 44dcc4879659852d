"""Jobs a second from the outbox to a local webhook."""

import asyncio
import json
import multiprocessing
import os
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

import aiohttp
from aiohttp import web

from benchmarks.bench import Bench
from benchmarks.results import Figure, compared, ratios, rounds
from benchmarks.rig import SQL, Rig

_JOBS, _CONCURRENCY = 8_000, 8
_JOB = {"owner": "12345", "request_key": "k" * 40, "reason": "drift", "metadata": {"source": "all"}}
_PROFILE = """
name = "relay"
owners.table = "members"
repair = {{queue = "webhook", url = "{url}", secret_env = "BENCHMARK_SECRET"}}
sources = [{{name = "all", table = "members", check = "select id as owner from page"}}]
"""


def _serve(listener: socket.socket) -> None:
    """It notes when each job comes, and a GET takes away their number and their span."""
    arrivals: list[float] = []

    async def take(request: web.Request) -> web.Response:
        await request.read()
        arrivals.append(time.perf_counter())
        return web.Response(status=204)

    async def report(_: web.Request) -> web.Response:
        said = [len(arrivals), arrivals[-1] - arrivals[0]]
        arrivals.clear()
        return web.json_response(said)

    app = web.Application()
    app.add_routes([web.post("/", take), web.get("/", report)])
    web.run_app(app, sock=listener, print=None, access_log=None)


@contextmanager
def _endpoint() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            process.kill()
            process.join()


async def _rate(url: str) -> float:
    async with aiohttp.request("GET", url) as reply:
        count, seconds = await reply.json()
    assert count == _JOBS, count
    return _JOBS / float(seconds)


async def _bare(url: str) -> float:
    jobs, body = iter(range(_JOBS)), json.dumps(_JOB).encode()

    async def send(session: aiohttp.ClientSession) -> None:
        for _ in jobs:
            async with session.post(url, data=body) as reply:
                reply.raise_for_status()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(send(session) for _ in range(_CONCURRENCY)))
    return await _rate(url)


async def relay(bench: Bench) -> AsyncIterator[Figure]:
    os.environ["BENCHMARK_SECRET"] = "whsec_" + "A" * 32
    rig, profile = Rig(bench.server, _JOBS, "relay"), bench.server.folder / "relay.toml"

    async def swept(url: str) -> float:
        await rig.do("truncate scanner.outbox")
        await rig.db.execute(str(SQL["fill_outbox"]), _JOBS, json.dumps(_JOB))
        rig.scanner("sweep", profile=profile)
        return await _rate(url)

    with _endpoint() as url:
        profile.write_text(_PROFILE.format(url=url))
        await rig.connect()
        await rig.do("create table members (id integer primary key)")
        rig.scanner("install", profile=profile)
        rates = await rounds(bench.runs, {"ours": partial(swept, url), "bare": partial(_bare, url)})
    await rig.db.close()
    ours, bare = rates["ours"], rates["bare"]
    yield Figure(
        f"Relay: jobs from the outbox to a local webhook, {_CONCURRENCY} at a time, "
        "against a bare aiohttp client",
        compared(ours, bare, "a second", "{:.0%}"),
        "at least 1,000 a second, or 50%",
        median(ours) >= 1000 or median(ratios(ours, bare)) >= 0.5,
    )
