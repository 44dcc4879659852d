"""A loopback proxy that follows each scanner transaction, and can strike in the middle of one."""

import asyncio
from contextlib import suppress
from enum import IntEnum

_COMMIT = b"commit\0"
_STARTUP_DONE = b"K"
_SYNC, _FLUSH = b"S\0\0\0\4", b"H\0\0\0\4"


class Stage(IntEnum):
    """How far the open transaction has got."""

    OUTSIDE = 0  # of any page
    PAGE = 1
    LOCKED = 2  # it has tried the application's locks, or those of declared rows
    DELIVERED = 3  # it has written jobs and receipts, or declared values and their journal entries


_SIGNS = {
    b"as registered": Stage.PAGE,
    b"user_write_lock_key": Stage.LOCKED,
    b"insert into scanner.requests": Stage.DELIVERED,
}
# These count once a page has set out to write declared values.
_DECLARED = b"scanner.repairing"
_DECLARED_SIGNS = {b"skip locked": Stage.LOCKED, b"scanner_journal": Stage.DELIVERED}


async def _message(reader):
    head = await reader.readexactly(5)
    return head + await reader.readexactly(int.from_bytes(head[1:]) - 4)


class Link:
    """One connection. It forwards whole requests as they were read, and needs plain text."""

    def __init__(self, proxy, client, server):
        self.proxy, self.client, self.server = proxy, client, server
        self.stage, self.backend, self.request = Stage.OUTSIDE, None, b""
        self.declared = False  # the open transaction writes declared values
        self.silent = False  # nothing passes either way, not even the end of the connection
        self.lose_reply = False
        self.lost_reply = None
        self.client_gone = asyncio.Event()

    @property
    def committing(self):
        return self.request[:1] == b"Q" and self.request[5:] == _COMMIT

    async def requests(self, reader):
        statement = b""
        with suppress(OSError):
            while request := await reader.read(1 << 20):
                self.request = request
                if self.proxy.trap and not self.silent:
                    await self.proxy.trap(self)
                if not self.silent:
                    self.server.write(self.request)
                # A statement may come in several writes. One that is only described has not run.
                statement += request
                if request[:1] == b"Q" or statement.endswith((_SYNC, _FLUSH)):
                    self.declared |= _DECLARED in statement
                    for sign, stage in (_DECLARED_SIGNS if self.declared else _SIGNS).items():
                        ran = sign in statement and b"D\0\0\0\6S\0" not in statement
                        if ran and (self.stage or stage is Stage.PAGE):
                            self.stage = max(self.stage, stage)
                    statement = b""
        self.client_gone.set()
        if not self.silent:
            self.server.close()

    async def replies(self, reader):
        batch = b""
        with suppress(OSError, asyncio.IncompleteReadError):
            while message := await _message(reader):
                if message[:1] == _STARTUP_DONE:
                    self.backend = int.from_bytes(message[5:9])
                if message == b"Z\0\0\0\5I":
                    self.stage, self.declared = Stage.OUTSIDE, False
                if self.lose_reply:
                    self.lost_reply = message
                    break
                batch += message
                # Rows and acknowledgements are always followed by more, so they can wait.
                if message[:1] not in b"D12Ct":
                    if not (self.silent or self.client.is_closing()):
                        self.client.write(batch)
                    batch = b""
        self.stage = Stage.OUTSIDE
        if not self.silent:
            self.client.close()


class Proxy:
    def __init__(self, current_server):
        self._current_server, self._links = current_server, {}
        self.trap = None  # awaited with the link before each request is forwarded

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        for link in self._links:
            link.client.close()
            link.server.close()
        await asyncio.gather(*self._links.values())

    def url(self, database="postgres"):
        server = self._current_server()
        return server.url(database).replace(f":{server.port}/", f":{self.port}/") + (
            "?sslmode=disable"
        )

    async def _serve(self, from_client, client):
        try:
            port = self._current_server().port
            from_server, server = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            client.close()
            return
        link = Link(self, client, server)
        self._links[link] = asyncio.current_task()
        try:
            await asyncio.gather(link.requests(from_client), link.replies(from_server))
        finally:
            del self._links[link]
            client.close()
            server.close()
