"""The real command line, in real processes."""

import asyncio
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from scanner.demo.server import free_port
from tests.support.forked import Forked
from tests.support.waiting import until


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def json(self):
        return json.loads(self.stdout)


class Daemon:
    def __init__(self, process, port, log):
        self.process, self.port, self.log = process, port, log

    def signal(self, number):
        self.process.send_signal(number)

    async def stop(self):
        self.signal(signal.SIGTERM)
        return await self.process.wait()

    def events(self, name=None):
        """The log so far, or its events of one name."""
        lines = self.log.read_text().split("\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith("{")]
        return [event for event in events if name in (None, event["event"])]

    async def get(self, path):
        """The status and body of a route; (0, "") while nothing is listening."""
        assert self.process.returncode is None, self.log.read_text()
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{self.port}{path}") as response:
                return response.status, await response.text()
        except aiohttp.ClientConnectionError:
            return 0, ""

    async def answers(self, path, status=200):
        return (await self.get(path))[0] == status

    async def metric(self, name, **labels):
        """The sum of the matching samples, or None if there are none."""
        _, text = await self.get("/metrics")
        text = "\n".join(line for line in text.splitlines() if line.startswith(name))
        values = [
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    async def until_metric(self, name, value, **labels):
        async def reached():
            return await self.metric(name, **labels) == value

        await until(reached)


async def _end(process):
    if process.returncode is None:
        process.kill()
        await process.wait()


class Cli:
    """Runs `scanner` in a scratch folder. Keyword arguments become `SCANNER_*` variables."""

    def __init__(self, folder):
        self.folder, self.settings, self.processes = folder, {}, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for process in self.processes:
            await _end(process)

    def use(self, **settings):
        """Settings for every later command."""
        self.settings.update(settings)
        return self

    def _environment(self, settings, env):
        variables = {
            f"SCANNER_{name.upper()}": str(value)
            for name, value in {**self.settings, **settings}.items()
            if value is not None
        }
        # With no URL the driver would look for a local server; this folder holds none.
        return {**os.environ, "PGHOST": str(self.folder), **variables, **(env or {})}

    async def spawn(self, arguments, settings, env=None, **streams):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "scanner", *map(str, arguments)),
            cwd=self.folder,
            env=self._environment(settings, env),
            stdin=asyncio.subprocess.DEVNULL,
            **streams,
        )
        self.processes.append(process)
        return process

    async def _start(self, arguments, settings, env, stdout, stderr, forked=True):
        # aiohttp reads the trusted certificates when it is imported.
        if not forked or "SSL_CERT_FILE" in (env or {}):
            return await self.spawn(arguments, settings, env, stdout=stdout, stderr=stderr)
        environment = self._environment(settings, env)
        process = Forked(arguments, environment, self.folder, stdout.name, stderr.name)
        self.processes.append(process)
        return process

    async def __call__(self, *arguments, code=0, env=None, **settings):
        """Run a command to its end, and check its exit code (None: any)."""
        with NamedTemporaryFile() as stdout, NamedTemporaryFile() as stderr:
            process = await self._start(arguments, settings, env, stdout, stderr)
            try:
                await asyncio.wait_for(process.wait(), 200)
            finally:
                self.processes.remove(process)
                await _end(process)
            output = (Path(file.name).read_bytes().decode() for file in (stdout, stderr))
            done = Finished(process.returncode, *output)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.code), done
        return done

    async def daemon(self, *arguments, wait_for="/readyz", env=None, forked=True, **settings):
        """Start `scanner run`, looking for work every 50 ms unless told otherwise.

        If it is not `forked`, it starts and ends a whole interpreter, as in production.
        """
        port = free_port()
        log = self.folder / f"daemon-{len(self.processes)}-{port}.log"
        quick = {"scan_interval": "50ms", "rollover_interval": "50ms", "http_port": port}
        arguments, settings = ("run", *arguments), {**quick, **self.settings, **settings}
        with log.open("w") as output:
            process = await self._start(arguments, settings, env, output, output, forked)
        daemon = Daemon(process, port, log)
        if wait_for:
            await until(lambda: daemon.answers(wait_for))
        return daemon
