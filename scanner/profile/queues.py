"""The job queues that a profile may name, and their ready-made hooks from `sql/queues/`."""

from dataclasses import dataclass

from scanner.db.sql import literal, queries
from scanner.profile.hook import Hook


@dataclass(frozen=True)
class Queue:
    options: tuple[str, ...] = ()
    schema: str | None = None  # None leaves it to the search path
    priorities: range = range(-(2**31), 2**31)
    relayed: bool = False  # its jobs go through the outbox, and the scanner sends them on


QUEUES = {
    "procrastinate": Queue(("task", "queue_name", "priority", "schema")),
    "pgqueuer": Queue(("task", "priority", "schema")),
    "graphile": Queue(
        ("task", "queue_name", "priority", "schema"), "graphile_worker", range(-(2**15), 2**15)
    ),
    "pg-boss": Queue(("task", "priority", "schema"), "pgboss"),
    "oban": Queue(("task", "queue_name", "priority", "schema"), "public", range(10)),
    "outbox": Queue(),
    "webhook": Queue(("url", "url_env", "secret_env", "concurrency", "timeout"), relayed=True),
    "celery": Queue(("task", "broker_env", "queue_name", "options"), relayed=True),
    "rq": Queue(("task", "broker_env", "queue_name", "options"), relayed=True),
    "sidekiq": Queue(("task", "broker_env", "queue_name", "options", "active_job"), relayed=True),
}


def known_queue(name: str) -> str:
    name = name.strip().lower()
    if name in ("graphile-worker", "graphile_worker"):
        return "graphile"
    if name in ("pgboss", "pg_boss"):
        return "pg-boss"
    if name not in QUEUES:
        raise ValueError(f"must be one of {', '.join(QUEUES)}")
    return name


def ready_made(
    hook: str,
    profile: str,
    queue: str,
    *,
    task: str | None,
    queue_name: str | None,
    priority: int | None,
    schema: str | None,
    **_: object,
) -> Hook:
    """One of the queue's statements, such as `sql`, with the options written in as constants."""
    schema = schema or QUEUES[queue].schema
    quoted = '"' + schema.replace('"', '""') + '"' if schema else None
    file = "outbox" if QUEUES[queue].relayed else queue
    shared = queries("../queues/shared")
    template = queries(f"../queues/{file}")[hook].format(**shared).format(receipt=shared["receipt"])
    statement = template.format(
        profile=_constant(profile),
        task=_constant(task),
        queue_name=_constant(queue_name),
        priority=str(priority or 0),
        schema=f"{quoted}." if quoted else "",
        schema_path=_constant(quoted),
        schema_name=_constant(schema),
    )
    return Hook.parse(str(statement))


def _constant(text: str | None) -> str:
    return "null" if text is None else literal(text)
