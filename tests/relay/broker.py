"""A real Redis on loopback, with a password, and Celery's and RQ's own workers."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

from scanner.demo.server import free_port
from scanner.profile.loading import load_profiles
from scanner.relay.senders import sender_for
from scanner.store.outbox import Job
from tests.support.forum import write_profile
from tests.support.waiting import require, until

PASSWORD = "Hunter2/Sw0rdfish"


async def until_listening(process, port):
    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    await until(listening, timeout=120)


def certificate(folder):
    """One that signs itself, for 127.0.0.1 and not for localhost, and its key."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command = [require("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class Broker:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self._processes, self.port = folder, [], free_port()
        self.url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/0"
        self._calls = folder / "calls"
        self._calls.touch()

    async def start(self, *more):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --requirepass {PASSWORD}"
        self._redis = self._run(require("redis-server"), *options.split(), *map(str, more))
        await until_listening(self._redis, self.port)

    async def start_sentinel(self, master, password, *more):
        """It watches that Redis under the name `main`."""
        (config := self.folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\nrequirepass {password}\n"
            f"sentinel monitor main 127.0.0.1 {master.port} 1\n"
            f"sentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 500\nsentinel failover-timeout main 2000\n"
        )
        self._redis = self._run(require("redis-server"), config, "--sentinel", *map(str, more))
        await until_listening(self._redis, self.port)

    def stop(self):
        self._redis.terminate()
        self._redis.wait()

    def work(self, queue, queue_names, *more, url=None, settings=None):
        """`more` is for the command line, and `settings` are the Celery application's."""
        if queue == "celery":
            alone = "--pool solo --without-gossip --without-mingle --without-heartbeat"
            words = ["celery", "-A", "tasks", "worker", *alone.split(), "-Q", ",".join(queue_names)]
        else:
            words = ["rq.cli", "worker", "-u", self.url, "-w", "rq.SimpleWorker", *queue_names]
        env = {"REPAIR_BROKER": url or self.url, "REPAIR_SETTINGS": json.dumps(settings or {})}
        self._run(sys.executable, "-m", *words, *more, **env)

    def calls(self):
        return [json.loads(line) for line in self._calls.read_text().split("\n")[:-1]]

    def owners(self):
        return [int(call["owner"]) for call in self.calls()]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _run(self, *command, **env):
        env |= {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parent),
            "REPAIR_CALLS": str(self._calls),
        }
        self._processes.append(subprocess.Popen(command, cwd=self.folder, env=env))
        return self._processes[-1]


async def send(folder, monkeypatch, queue, url, options=None, owner=1, **repair):
    """One job through a sender of its own. Gives the refusal's text, or None."""
    sender = sender_of(folder, monkeypatch, queue, url, options, **repair)
    try:
        refusal = await sender.send(job(owner))
    finally:
        await sender.close()
    return refusal and refusal.error


def sender_of(folder, monkeypatch, queue, url, options=None, **repair):
    monkeypatch.setenv("REPAIR_BROKER", url)
    repair |= {"queue": queue, "task": "tasks.recount", "broker_env": "REPAIR_BROKER"}
    profile = write_profile(folder, repair=repair | {"options": options})
    return sender_for(*load_profiles(str(profile)))


def job(owner):
    fields = {"owner": owner, "request_key": "key", "reason": "drift", "metadata": {}}
    return Job(owner, str(uuid4()), str(owner), json.dumps(fields), 0, False)
