"""The read-only HTTP routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from scanner.errors import ScannerError
from scanner.observe.page import status_page
from scanner.observe.state import State


def _application(state: State, registry: CollectorRegistry) -> web.Application:
    async def page(_: web.Request) -> web.Response:
        return status_page(state)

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
    state: State, registry: CollectorRegistry, host: str, port: int
) -> AsyncIterator[int]:
    """Serve until the block ends. Gives the port, which the system picks if `port` is 0."""
    runner = web.AppRunner(_application(state, registry), access_log=None, shutdown_timeout=0.5)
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
