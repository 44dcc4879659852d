"""A job as a Celery or an RQ task. Their clients block, so they run in a thread."""

import asyncio
import json
import re
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

from scanner.db.failures import describe
from scanner.errors import ScannerError
from scanner.profile.repair import Repair
from scanner.relay.sender import Refusal
from scanner.settings import secret
from scanner.store.outbox import Job

_SOCKET_TIMEOUT = 5.0
_PASSWORDS = re.compile(r"://[^:/@]*:(.+)@|password=([^&;]+)")
_URLS = re.compile(r"://.*?(?=;[\w+]+://|$)")  # Celery takes several, to fail over


class _BrokerSender(ABC):
    concurrency, timeout = 1, 4 * _SOCKET_TIMEOUT

    def __init__(self, repair: Repair) -> None:
        self._task, self._queue_name = str(repair.task), repair.queue_name
        url = secret(str(repair.broker_env))
        if any("@" in re.sub(r"^.*?://[^/?#]*|password=[^&]*", "", u) for u in _URLS.findall(url)):
            raise ScannerError(
                f"{repair.broker_env} has an @ after its host: percent-encode any /, ? or # in "
                "the password, or a piece of it would be taken for the host"
            )
        # A client that misreads a password quotes pieces of it, as a host or a port.
        found = [text for pair in _PASSWORDS.findall(url) for text in pair if text]
        pieces = [piece for text in found for piece in re.split(r"[/?#@:\[\]]", text)]
        secrets = sorted({url, *found, *map(unquote, found), *pieces} - {""}, key=len)[::-1]
        self._secrets = re.compile("|".join(map(re.escape, secrets)), re.IGNORECASE)
        self._reached = False
        try:
            self._connect(url)
        except ImportError as error:
            raise ScannerError(
                f"the queue {repair.queue} needs {error.name or 'its client'}: run "
                f"pip install '.[{repair.queue}]' in the scanner's folder"
            ) from None
        except Exception as error:
            problem = self._describe(error)
            raise ScannerError(
                f"{repair.broker_env} is no URL for {repair.queue}: {problem}"
            ) from None
        self._thread = ThreadPoolExecutor(1, "scanner-relay")

    @abstractmethod
    def _connect(self, url: str) -> None:
        """Make the client. Nothing goes over the network yet."""

    @abstractmethod
    def _reach(self) -> None:
        """Connect and log in, so that a failure of those leaves no job in doubt."""

    @abstractmethod
    def _push(self, message_id: str, fields: dict[str, Any]) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    async def send(self, job: Job) -> Refusal | None:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._send, job)

    def _send(self, job: Job) -> Refusal | None:
        try:
            if not self._reached:
                self._reach()
                self._reached = True
            self._push(job.message_id, json.loads(job.payload))
        except Exception as error:  # each transport has errors of its own
            reached, self._reached = self._reached, False
            what = "the broker did not take it" if reached else "cannot connect to the broker"
            return Refusal(f"{what}: {self._describe(error)}", in_doubt=reached)
        return None

    async def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=False)

    def _describe(self, error: Exception) -> str:
        text = self._secrets.sub("***", str(error) or type(error).__name__)
        # PostgreSQL would refuse a NUL, and with it the record of every job beside this one.
        return describe(Exception("".join(c if c.isprintable() else " " for c in text)))


class CelerySender(_BrokerSender):
    def _connect(self, url: str) -> None:
        from celery import Celery
        from kombu import Connection

        if "://" not in url:
            raise ValueError("it must start with a scheme, such as redis:// or amqp://")
        self._app = Celery(set_as_current=False, fixups=[])
        # A connection of its own, or CELERY_BROKER_URL would override the profile's variable.
        options = {
            "socket_timeout": _SOCKET_TIMEOUT,
            "socket_connect_timeout": _SOCKET_TIMEOUT,
            "read_timeout": _SOCKET_TIMEOUT,
            "write_timeout": _SOCKET_TIMEOUT,
            "max_retries": 0,
            "confirm_publish": True,
        }
        self._template = Connection(url, connect_timeout=_SOCKET_TIMEOUT, transport_options=options)
        self._template.get_transport_cls()
        self._connection = self._template.clone()

    def _reach(self) -> None:
        with suppress(Exception):
            self._connection.collect()
        self._connection = self._template.clone()
        self._connection.ensure_connection(max_retries=0)

    def _push(self, message_id: str, fields: dict[str, Any]) -> None:
        self._app.send_task(
            self._task,
            kwargs=fields,
            task_id=message_id,
            queue=self._queue_name,
            connection=self._connection,
            retry=False,
            ignore_result=True,
            # Celery's own would load the application's CELERY_RESULT_BACKEND, after sending.
            result_cls=lambda _: SimpleNamespace(),
        )

    def _disconnect(self) -> None:
        self._connection.release()


class RqSender(_BrokerSender):
    def _connect(self, url: str) -> None:
        from redis import Redis
        from rq import Queue

        self._redis = Redis.from_url(
            url, socket_timeout=_SOCKET_TIMEOUT, socket_connect_timeout=_SOCKET_TIMEOUT
        )
        self._queue = Queue(self._queue_name or "default", connection=self._redis)

    def _reach(self) -> None:
        self._redis.ping()

    def _push(self, message_id: str, fields: dict[str, Any]) -> None:
        self._queue.enqueue_call(self._task, kwargs=fields, job_id=message_id)

    def _disconnect(self) -> None:
        self._redis.close()
