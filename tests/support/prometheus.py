"""A real Prometheus on loopback, which scrapes one daemon and evaluates a rules file."""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from scanner.demo.server import free_port
from tests.support.waiting import require, until


class Prometheus:
    """`async with Prometheus(daemon.port, rules)` is entered once a scrape has succeeded."""

    def __init__(self, daemon_port, rules):
        target = {"targets": [f"127.0.0.1:{daemon_port}"]}
        self.port = free_port()
        self._config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(Path(rules).resolve())],
            "scrape_configs": [{"job_name": "scanner", "static_configs": [target]}],
        }

    async def __aenter__(self):
        program = require("prometheus")
        self._folder = TemporaryDirectory()
        folder = Path(self._folder.name)
        (folder / "config.yml").write_text(json.dumps(self._config))
        self._log = folder / "log"
        with self._log.open("w") as log:
            self._process = await asyncio.create_subprocess_exec(
                program,
                f"--config.file={folder / 'config.yml'}",
                f"--storage.tsdb.path={folder / 'data'}",
                f"--web.listen-address=127.0.0.1:{self.port}",
                stdout=log,
                stderr=log,
            )
        try:
            await until(self._ready)
            await until(lambda: self.query("up == 1"))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        if self._process.returncode is None:
            self._process.kill()
        await self._process.wait()
        self._folder.cleanup()

    def _get(self, path, **params):
        return aiohttp.request("GET", f"http://127.0.0.1:{self.port}{path}", params=params)

    async def _ready(self):
        assert self._process.returncode is None, self._log.read_text()
        try:
            async with self._get("/-/ready") as response:
                return response.ok
        except aiohttp.ClientConnectionError:
            return False

    async def api(self, path, **params):
        async with self._get(f"/api/v1/{path}", **params) as response:
            assert response.ok, (params, await response.text())
            return (await response.json())["data"]

    async def query(self, expression):
        """An instant query's samples, as (labels, value) pairs."""
        data = await self.api("query", query=expression)
        return [(sample["metric"], float(sample["value"][1])) for sample in data["result"]]

    async def alerts(self, state):
        """The sorted names of the alerts that are "pending" or "firing"."""
        alerts = (await self.api("alerts"))["alerts"]
        return sorted(alert["labels"]["alertname"] for alert in alerts if alert["state"] == state)

    async def firing(self):
        return await self.alerts("firing")
