"""Headless Chromium, driven through its DevTools protocol."""

import asyncio
import itertools
import os
import signal
from base64 import b64decode
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from tests.support.waiting import missing, require, until

AXE = Path(__file__).parents[1] / "pages/axe/node_modules/axe-core/axe.min.js"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --remote-debugging-port=0"
)


class Tab:
    def __init__(self, socket):
        self.socket, self.ids = socket, itertools.count(1)
        self._complaints = []

    async def call(self, method, **params):
        number = next(self.ids)
        await self.socket.send_json({"id": number, "method": method, "params": params})
        while (message := await self.socket.receive_json(timeout=60)).get("id") != number:
            if message.get("method") in ("Log.entryAdded", "Runtime.exceptionThrown"):
                self._complaints.append(message["params"])
        assert "error" not in message, message
        return message["result"]

    async def evaluate(self, expression):
        answer = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    async def open(self, url, width, height=800):
        await self.resize(width, height)
        for domain in ("Log", "Runtime"):
            await self.call(f"{domain}.enable")
        await self.call("Page.navigate", url=url)

    async def resize(self, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        await self.call("Emulation.setDeviceMetricsOverride", **size)

    async def complaints(self):
        """What the console has had so far: errors of scripts, and of the page's policy."""
        await self.evaluate("0")
        return self._complaints

    async def press(self, key):
        """`Tab` or `Enter`."""
        code, text = {"Tab": (9, ""), "Enter": (13, "\r")}[key]
        named = {"key": key, "code": key, "windowsVirtualKeyCode": code}
        await self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **named)
        await self.call("Input.dispatchKeyEvent", type="keyUp", **named)

    async def screenshot(self, path):
        """Of what is in view."""
        Path(path).write_bytes(b64decode((await self.call("Page.captureScreenshot"))["data"]))

    async def use_scheme(self, scheme):
        """`light` or `dark`."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        await self.call("Emulation.setEmulatedMedia", features=features)

    async def serious_faults(self):
        """What axe-core finds that is serious or critical, each with the elements that have it."""
        if not AXE.exists():
            missing("axe-core is not installed: run `make node`")
        await self.evaluate(AXE.read_text())
        ran = {"expression": "axe.run()", "awaitPromise": True, "returnByValue": True}
        faults = (await self.call("Runtime.evaluate", **ran))["result"]["value"]["violations"]
        return {
            fault["id"]: [node["html"] for node in fault["nodes"]]
            for fault in faults
            if fault["impact"] in ("serious", "critical")
        }

    async def text(self):
        """What is visible on the page."""
        return await self.evaluate("document.body?.innerText ?? ''")

    async def until_text(self, *wanted):
        async def shown():
            text = await self.text()
            return all(part in text for part in wanted) and text

        try:
            return await until(shown)
        except AssertionError:
            raise AssertionError(f"{wanted} not all in {await self.text()!r}") from None


@asynccontextmanager
async def browser(folder):
    flags = [*FLAGS.split(), f"--user-data-dir={folder}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium refuses to start as root without it.
    process = await asyncio.create_subprocess_exec(
        require("chromium"),
        *flags,
        "about:blank",
        start_new_session=True,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        announced = folder / "DevToolsActivePort"
        port = (await until(lambda: announced.exists() and announced.read_text().split()))[0]
        async with aiohttp.ClientSession() as session:
            async with session.put(f"http://127.0.0.1:{port}/json/new") as response:
                address = (await response.json())["webSocketDebuggerUrl"]
            async with session.ws_connect(address) as socket:
                yield Tab(socket)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
