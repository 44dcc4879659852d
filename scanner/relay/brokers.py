"""A job as a Celery or an RQ task. Their clients block, so they run in a thread."""

import asyncio
import json
import re
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

from scanner.db.failures import describe
from scanner.errors import ScannerError
from scanner.profile.repair import Repair
from scanner.relay.celery_client import celery_connection, celery_settings, is_amqp
from scanner.relay.client_options import (
    BadOption,
    longest_wait,
    secrets_in,
    split_urls,
    with_secrets,
)
from scanner.relay.redis_client import open_redis
from scanner.relay.sender import Refusal
from scanner.settings import secret
from scanner.store.outbox import Job

_PASSWORDS = re.compile(r"://[^:/@]*:(.+)@|password=([^&;]+)")
_URLS = re.compile(r"://.*?(?=;\s*[\w+]+://|$)", re.DOTALL)  # several, to fail over
_CLIENT = re.compile(r"<redis\.client\.Redis\(.*?\)>\)> - ")  # with all of its settings


class BrokerSender(ABC):
    concurrency = 1

    def __init__(self, repair: Repair) -> None:
        self._task, self._queue_name = str(repair.task), repair.queue_name
        url = secret(str(repair.broker_env))
        urls = _URLS.findall(url)
        if any("@" in re.sub(r"^.*?://[^/?#]*|password=[^&]*", "", each) for each in urls):
            raise ScannerError(
                f"{repair.broker_env} has an @ after its host: percent-encode any /, ? or # in "
                "the password, or a piece of it would be taken for the host"
            )
        # A client that misreads a password quotes pieces of it, as a host or a port.
        found = [text for each in urls for pair in _PASSWORDS.findall(each) for text in pair]
        pieces = [piece for text in found for piece in re.split(r"[/?#@:;\[\]]", text)]
        whole = [*map(unquote, found), *secrets_in(repair.options or {})]
        quoted = [repr(text)[1:-1] for text in whole]
        secrets = sorted({url, *found, *pieces, *whole, *quoted} - {""}, key=len)[::-1]
        self._secrets = re.compile("|".join(map(re.escape, secrets)), re.IGNORECASE)
        self._reached = False
        self._options = with_secrets(repair.options or {})
        try:
            # Each server may have to be waited for, before the exchanges that send a job.
            self.timeout = (3 + len(urls)) * longest_wait(self._options)
            self._connect(url)
        except BadOption as error:
            raise ScannerError(f"options: {self._describe(error)}") from None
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
        """Make the client, with `self._options`. Nothing goes over the network yet."""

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
        text = self._secrets.sub("***", _CLIENT.sub("", str(error)) or type(error).__name__)
        # PostgreSQL would refuse a NUL, and with it the record of every job beside this one.
        return describe(Exception("".join(c if c.isprintable() else " " for c in text)))


class CelerySender(BrokerSender):
    def _connect(self, url: str) -> None:
        from celery import Celery

        self._app = Celery(set_as_current=False, fixups=[])
        self._app.conf.update(celery_settings(self._options))
        # Sentinels are asked together. Other brokers are tried in turn, each with its own URL.
        urls = split_urls(url)
        sentinels = all(each.startswith("sentinel://") for each in urls)
        self._urls = deque([";".join(urls)] if sentinels else urls)
        self._connection, *_ = [celery_connection(self._app, each) for each in self._urls]
        self._name = self._queue_name or self._app.conf.task_default_queue
        try:
            self._app.amqp.queues[self._name]
        except Exception as error:
            raise BadOption(f"they do not declare the queue {self._name}: {error!r}") from None
        self._publishing: dict[str, Any] = {}

    def _reach(self) -> None:
        """As Celery does, it stays with a broker for as long as it can connect to it."""
        errors = []
        for _ in range(len(self._urls)):
            with suppress(Exception):
                self._connection.collect()
            self._connection = celery_connection(self._app, self._urls[0])
            try:
                self._connection.ensure_connection(max_retries=0)
            except Exception as error:
                errors.append(str(error) or type(error).__name__)
                self._urls.rotate(-1)
            else:
                self._publishing = self._for_amqp() if is_amqp(self._connection) else {}
                return
        raise ConnectionError("; ".join(errors))

    def _for_amqp(self) -> dict[str, Any]:
        """RabbitMQ refuses a declaration that differs from the queue, so one that exists has none.

        It also confirms a message that no queue took, unless that is `mandatory`.
        """
        wait = longest_wait(self._options)
        publishing = {"mandatory": True, "timeout": wait, "confirm_timeout": wait}
        with self._connection.channel() as channel:
            try:
                channel.queue_declare(self._name, passive=True)
            except self._connection.channel_errors:
                self._app.amqp.queues[self._name](self._connection.default_channel).declare()
        return publishing | {"declare": []}

    def _push(self, message_id: str, fields: dict[str, Any]) -> None:
        self._app.send_task(
            self._task,
            kwargs=fields,
            task_id=message_id,
            queue=self._name,
            priority=self._app.conf.task_default_priority,
            connection=self._connection,
            retry=False,
            ignore_result=True,
            # Celery's own would load the application's CELERY_RESULT_BACKEND, after sending.
            result_cls=lambda _: SimpleNamespace(),
            **self._publishing,
        )

    def _disconnect(self) -> None:
        self._connection.release()


class RqSender(BrokerSender):
    def _connect(self, url: str) -> None:
        from rq import Queue
        from rq.serializers import JSONSerializer
        from rq.utils import parse_timeout

        options = dict(self._options)
        name = str(options.pop("serializer", "pickle"))
        # The worker's --serializer takes the short names and the paths.
        short = name.lower().removeprefix("rq.serializers.").removesuffix("serializer")
        known: dict[str, Any] = {"json": JSONSerializer, "pickle": None, "default": None}
        try:
            job_timeout = parse_timeout(options.pop("default_timeout", None))
        except Exception:
            raise BadOption('default_timeout must be seconds, or such as "10m"') from None
        self._redis = open_redis(url, options, also=("serializer", "default_timeout"))
        try:
            self._queue = Queue(
                self._queue_name or "default",
                connection=self._redis,
                default_timeout=job_timeout,
                serializer=known.get(short, name),
            )
        except (ImportError, ValueError, AttributeError, NotImplementedError):
            raise BadOption(
                'serializer must be "json", "pickle", or a dotted path that the scanner can import'
            ) from None

    def _reach(self) -> None:
        self._redis.ping()

    def _push(self, message_id: str, fields: dict[str, Any]) -> None:
        self._queue.enqueue_call(self._task, kwargs=fields, job_id=message_id)

    def _disconnect(self) -> None:
        self._redis.close()
