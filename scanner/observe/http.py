"""The read-only HTTP routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from scanner.errors import ScannerError
from scanner.observe.concerns import concerns_of
from scanner.observe.examples import Examples
from scanner.observe.page import OPENED, status_page
from scanner.observe.state import State


def _findings(state: State, examples: Examples) -> list[dict[str, object]]:
    """The rows that the front page has."""
    found: list[dict[str, object]] = []
    for concern in concerns_of(state.snapshot)[:OPENED]:
        profile, source = concern.profile, concern.source
        if source and (look := examples.of(profile, source)):
            whose = {"profile": profile.profile, "schema": profile.tenant, "source": source.source}
            found += [whose | asdict(row) for row in look.rows]
    return found


def _application(state: State, registry: CollectorRegistry, examples: Examples) -> web.Application:
    async def page(request: web.Request) -> web.Response:
        refreshing = "Scanner-Refresh" in request.headers
        return status_page(state, examples.of, request.query, refreshing=refreshing)

    async def health(_: web.Request) -> web.Response:
        if wedged := state.wedged():
            return web.Response(status=503, text=f"wedged: {', '.join(wedged)}\n")
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(status=200 if state.ready else 503, text=f"{state.problem or 'ok'}\n")

    async def status(_: web.Request) -> web.Response:
        return web.json_response(
            {
                "database_up": state.database_up,
                "ready": state.ready,
                "problem": state.problem,
                "unsaved_pause": state.unsaved_pause,
                "age_seconds": round(state.snapshot_age, 3),
                "findings": _findings(state, examples),
                **state.snapshot.model_dump(mode="json", by_alias=True, exclude={"schemas"}),
            }
        )

    application = web.Application()
    application.router.add_get("/", page)
    application.router.add_get("/metrics", make_aiohttp_handler(registry))
    application.router.add_get("/healthz", health)
    application.router.add_get("/readyz", readiness)
    application.router.add_get("/status", status)
    return application


@asynccontextmanager
async def serving(
    state: State, registry: CollectorRegistry, examples: Examples, host: str, port: int
) -> AsyncIterator[int]:
    """Serve until the block ends. Gives the port, which the system picks if `port` is 0."""
    application = _application(state, registry, examples)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise ScannerError(
                f"cannot serve HTTP on SCANNER_HTTP_HOST and SCANNER_HTTP_PORT ({port}): {error}"
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
