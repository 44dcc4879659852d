"""A job as Sidekiq's own client would push it to Redis, for a plain worker or for Active Job.

A job in Redis covers no finding. Sidekiq keeps a queue as a list, in which a job can be found only
by reading all of it, and a worker may take the job at any moment.
"""

import hashlib
import json
import time
from datetime import UTC, datetime
from typing import Any

from scanner.profile.repair import Repair
from scanner.relay.brokers import BrokerSender
from scanner.relay.redis_client import open_redis

_FIELDS = ("owner", "request_key", "reason", "metadata")
# Sidekiq 8 has a new name for this class, and keeps this one too.
_WRAPPER = "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper"


class SidekiqSender(BrokerSender):
    def __init__(self, repair: Repair) -> None:
        super().__init__(repair)
        self._queue, self._active_job = repair.queue_name or "default", repair.active_job

    def _connect(self, url: str) -> None:
        self._redis = open_redis(url, self._options)

    def _reach(self) -> None:
        self._redis.ping()

    def _push(self, message_id: str, fields: dict[str, Any]) -> None:
        arguments = [fields[name] for name in _FIELDS]
        now = time.time()  # Sidekiq 8 writes whole milliseconds, and still reads a float as seconds
        job = {
            "class": self._task,
            "args": arguments,
            "queue": self._queue,
            "jid": hashlib.sha256(message_id.encode()).hexdigest()[:24],
            # Without this, a worker that does not have the class yet would throw the job away.
            "retry": True,
            "created_at": now,
            "enqueued_at": now,
        }
        if self._active_job:
            wrapped = self._for_active_job(message_id, arguments)
            job |= {"class": _WRAPPER, "wrapped": self._task, "args": [wrapped]}
        # Workers block on the list, so the push wakes one. The set names the queue for the Web UI.
        with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.sadd("queues", self._queue)
            pipeline.lpush(f"queue:{self._queue}", json.dumps(job))
            pipeline.execute()

    def _for_active_job(self, message_id: str, arguments: list[Any]) -> dict[str, Any]:
        """With no locale or time zone, the job runs in the application's default ones."""
        return {
            "job_class": self._task,
            "job_id": message_id,
            "queue_name": self._queue,
            "arguments": _as_plain_data(arguments),
            "executions": 0,
            "exception_executions": {},
            "enqueued_at": datetime.now(UTC).isoformat(),
        }

    def _disconnect(self) -> None:
        self._redis.close()


def _as_plain_data(value: Any) -> Any:
    """Active Job reads a key like `_aj_globalid` as an order to load a record or make an object.

    A finding's detail can hold whatever is in a table, so such a key gets another underscore.
    """
    if isinstance(value, list):
        return [_as_plain_data(item) for item in value]
    if isinstance(value, dict):
        return {
            f"_{key}" if key.startswith("_aj_") else key: _as_plain_data(item)
            for key, item in value.items()
        }
    return value
