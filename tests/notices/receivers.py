"""A web server and a mail server on loopback, which keep what they are sent."""

import asyncio
import email
import email.policy

from aiohttp import web

from scanner.demo.server import free_port
from tests.support.waiting import until

TOKEN = "t0ken-in-the-url"


class Receiver:
    """It is down until it is started. Each message is its title, a line break and its body."""

    def __init__(self):
        self.port, self.messages = free_port(), []

    async def until(self, count):
        async def arrived():
            return len(self.messages) >= count

        await until(arrived)
        return self.messages[count - 1]

    @property
    def titles(self):
        return [message.split("\n")[0].split(": ", 1)[-1] for message in self.messages]


class Hook(Receiver):
    def __init__(self):
        super().__init__()
        self.url = f"json://127.0.0.1:{self.port}/{TOKEN}?rto=60"
        self.status, self.answering = 200, asyncio.Event()
        self.answering.set()
        app = web.Application()
        app.router.add_post("/{token}", self._take)
        self._runner = web.AppRunner(app)

    async def start(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        return self

    async def close(self):
        self.answering.set()
        await self._runner.cleanup()

    async def _take(self, request):
        sent = await request.json()
        if self.status == 200:
            self.messages.append(f"{sent['title']}\n{sent['message']}")
        await self.answering.wait()
        return web.Response(status=self.status, text=str(request.url))


class Mailbox(Receiver):
    def __init__(self):
        super().__init__()
        self.url = f"mailto://127.0.0.1:{self.port}?from=scanner@example.com&to=ops@example.com"
        self._server = None

    async def start(self):
        self._server = await asyncio.start_server(self._talk, "127.0.0.1", self.port)
        return self

    async def close(self):
        if self._server:
            self._server.close()

    async def _talk(self, reader, writer):
        writer.write(b"220 ready\r\n")
        while (line := (await reader.readline()).upper()) and not line.startswith(b"QUIT"):
            if line.startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                data = (await reader.readuntil(b"\r\n.\r\n"))[:-3]
                mail = email.message_from_bytes(data, policy=email.policy.default)
                self.messages.append(f"{mail['subject']}\n{mail.get_body().get_content()}")
            writer.write(b"250 ok\r\n")
        writer.write(b"221 bye\r\n")
        writer.close()
