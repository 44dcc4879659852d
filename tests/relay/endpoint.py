"""An application's webhook on loopback, which verifies with the Standard Webhooks library."""

import time
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web
from standardwebhooks import Webhook

from scanner.demo.server import free_port

SECRET = "whsec_c2lnbmluZy1zZWNyZXQtb2YtdGhlLXJlbGF5LXRlc3Rz"


class Call(NamedTuple):
    id: str
    job: dict
    at: float
    request: web.Request

    @property
    def owner(self):
        return int(self.job["owner"])


class Endpoint:
    """`answer` is an async function of the call, which gives a status, a response or None (204)."""

    def __init__(self):
        self.port, self.secret, self.answer = free_port(), SECRET, None
        self.url = f"http://127.0.0.1:{self.port}/repair"
        self.calls, self.accepted, self.in_flight, self.most_in_flight = [], [], 0, 0
        self._runner = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self, tls=None):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=tls).start()

    async def stop(self):
        with suppress(RuntimeError):
            await self._runner.cleanup()

    def always(self, status, **headers):
        async def answer(_):
            return web.Response(status=status, headers=headers)

        self.answer = answer

    def ids(self):
        """The ids under which each owner's jobs have come."""
        return {c.owner: {d.id for d in self.calls if d.owner == c.owner} for c in self.calls}

    async def _handle(self, request):
        job = Webhook(self.secret).verify(await request.read(), dict(request.headers))
        self.calls.append(call := Call(request.headers["webhook-id"], job, time.time(), request))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = await self.answer(call) if self.answer else None
        finally:
            self.in_flight -= 1
        if not isinstance(reply, web.StreamResponse):
            reply = web.Response(status=reply or 204)
        if reply.status < 300:
            self.accepted.append(call.owner)
        return reply
