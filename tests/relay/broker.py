"""A real Redis on loopback, with a password, and Celery's and RQ's own workers."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from scanner.demo.server import free_port
from tests.support.waiting import require, until

PASSWORD = "Hunter2/Sw0rdfish"


class Broker:
    def __init__(self, folder):
        self._folder, self._processes, self.port = folder, [], free_port()
        self.url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/0"
        self._calls = folder / "calls"
        self._calls.touch()

    async def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --requirepass {PASSWORD}"
        self._redis = self._run(require("redis-server"), *options.split())

        def listening():
            assert self._redis.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        await until(listening)

    def stop(self):
        self._redis.terminate()
        self._redis.wait()

    def work(self, queue, queue_names):
        if queue == "celery":
            alone = "--pool solo --without-gossip --without-mingle --without-heartbeat"
            words = ["celery", "-A", "tasks", "worker", *alone.split(), "-Q", ",".join(queue_names)]
        else:
            words = ["rq.cli", "worker", "-u", self.url, "-w", "rq.SimpleWorker", *queue_names]
        self._run(sys.executable, "-m", *words)

    def calls(self):
        return [json.loads(line) for line in self._calls.read_text().split("\n")[:-1]]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _run(self, *command):
        env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parent),
            "REPAIR_BROKER": self.url,
            "REPAIR_CALLS": str(self._calls),
        }
        self._processes.append(subprocess.Popen(command, cwd=self._folder, env=env))
        return self._processes[-1]
