"""A profile's `[repair]` section. Naming a queue fills in `pending` and `sql`."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictInt,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from scanner.durations import OrOff, Seconds
from scanner.profile.hook import Hook
from scanner.profile.queues import QUEUES, known_queue, ready_made
from scanner.profile.values import Listed, Query, Section, Statement, column_name, require_rows

VERIFY_WITHIN = 600.0
# A queue's options: the field, and its key in the file.
_OPTIONS = {
    "task": "task",
    "queue_name": "queue_name",
    "active_job": "active_job",
    "priority": "priority",
    "queue_schema": "schema",
    "options": "options",
    **{
        key: key for key in ("url", "url_env", "secret_env", "broker_env", "concurrency", "timeout")
    },
}
_REQUIRED = {
    "task": "name the task that repairs one owner",
    "secret_env": "name the environment variable that holds the signing secret",
    "broker_env": "name the environment variable that holds the broker's URL",
}
_SECRET_KEY = re.compile(r"(?i)(password|passphrase|secret|token|access_key)$")


def _label(value: str) -> str:
    if not value.strip() or len(value) > 128 or not value.isprintable():
        raise ValueError("must be 1 to 128 printable characters")
    return value


def _schema(value: str) -> str:
    try:
        return column_name(value)
    except ValueError:
        raise ValueError("is not a schema name; write it as in SQL, such as '\"Jobs\"'") from None


def _variable(value: str) -> str:
    """What is here by mistake may be the secret itself, so it is never quoted."""
    name = value.strip().removeprefix("$").strip("{}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name) or name.startswith("whsec_"):
        raise ValueError("must be the name of an environment variable, and not its value")
    return name


def web_address(value: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(value := value.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return value
    raise ValueError("must be an http:// or https:// URL")


def _no_password(url: str) -> str:
    if "@" in urlsplit(url).netloc:
        raise ValueError(
            "has a password in it: put the URL in a variable, and name that as url_env"
        )
    return url


def _client_options(options: dict[str, Any], path: str = "") -> dict[str, Any]:
    """A key that ends in `_env` names a variable, and no other may hold a secret."""
    checked: dict[str, Any] = {}
    for written, value in options.items():
        key = written if path else written.lower()  # settings files have them in capitals
        if key.endswith("_env"):
            try:
                value = _variable(value if isinstance(value, str) else "")
            except ValueError as error:
                raise ValueError(f"{path}{key} {error}") from None
        elif isinstance(value, dict):
            value = _client_options(value, f"{path}{key}.")
        elif _SECRET_KEY.search(key) or re.search(r"://[^/\s]*:[^\s]*@", str(value)):
            raise ValueError(
                f"{path}{key} holds a secret: put it in a variable, and name that as {key}_env"
            )
        checked[key] = value
    return checked


Variable = Annotated[str, AfterValidator(_variable)]
Statements = Annotated[list[Statement], Listed, Field(min_length=1)]
Label = Annotated[str, AfterValidator(_label)]


class Repair(Section):
    # Each validator sees the fields above its own, so the order matters.
    queue: Annotated[str, AfterValidator(known_queue)] | None = None
    task: Label | None = Field(default=None, validate_default=True)
    queue_name: Label | None = None
    active_job: StrictBool | None = None
    priority: StrictInt | None = None
    # Pydantic's models have an attribute named `schema` already.
    queue_schema: Annotated[str, AfterValidator(_schema)] | None = Field(None, alias="schema")
    url: Annotated[str, AfterValidator(web_address), AfterValidator(_no_password)] | None = None
    url_env: Variable | None = Field(default=None, validate_default=True)
    secret_env: Variable | None = Field(default=None, validate_default=True)
    broker_env: Variable | None = Field(default=None, validate_default=True)
    options: Annotated[dict[str, Any], AfterValidator(_client_options)] | None = None
    concurrency: Annotated[StrictInt, Field(ge=1, le=256)] | None = None
    timeout: Annotated[Seconds, Field(ge=0.01, le=600)] | None = None
    verify_within: Annotated[Seconds, OrOff] = VERIFY_WITHIN
    lock: Statements | None = None
    pending: Query | None = Field(default=None, validate_default=True)
    sql: Statements = Field(default=None, validate_default=True)

    @property
    def relayed(self) -> bool:
        return bool(self.queue and QUEUES[self.queue].relayed)

    @cached_property
    def in_place(self) -> bool:
        """Whether it mends the data itself. One that queues a job says so, or gives receipts."""
        receipts = re.search(r"(?i)\b(job_id|target_version)\b", self.sql[-1].text)
        return not (self.queue or self.pending or (receipts and self.sql[-1].returns_rows))

    @field_validator(*_OPTIONS)
    @classmethod
    def _suits_the_queue(cls, value: object, info: ValidationInfo) -> object:
        if "queue" not in info.data:
            return value
        name, key = info.data["queue"], _OPTIONS[str(info.field_name)]
        if name is None:
            if value is not None:
                raise ValueError("is an option of a queue: set queue, or remove it")
        elif key not in QUEUES[name].options:
            if value is not None:
                raise ValueError(f"{name} has no such option: remove it")
        elif key == "url_env":
            if "url" in info.data and (value is None) == (info.data["url"] is None):
                raise ValueError("a webhook needs either this or url, and not both")
        elif value is None:
            raise ValueError(f"is required with {name}: {_REQUIRED[key]}")
        elif key == "priority" and value not in (allowed := QUEUES[name].priorities):
            raise ValueError(f"must be from {allowed[0]} to {allowed[-1]} with {name}")
        return value

    @field_validator("lock")
    @classmethod
    def _names_the_locked(cls, lock: list[Hook]) -> list[Hook]:
        require_rows(lock[-1])
        return lock

    @field_validator("pending")
    @classmethod
    def _own_or_the_queues(cls, pending: Hook | None, info: ValidationInfo) -> Hook | None:
        return pending or (_from_queue("pending", info) if info.data.get("queue") else None)

    @field_validator("sql", mode="wrap")
    @classmethod
    def _sql_or_queue(
        cls, value: object, parse: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        if info.data.get("queue"):
            if value is not None:
                raise ValueError("cannot go with queue, which brings its own: remove one of them")
            return [_from_queue("sql", info)]
        if value is not None:
            return parse(value)
        if "queue" in info.data:
            raise ValueError("is required, unless queue is set")
        return []  # The queue's name was refused, and that is the one problem to report.


def _from_queue(hook: str, info: ValidationInfo) -> Hook:
    profile = str((info.context or {}).get("profile"))
    options = {key: info.data.get(field) for field, key in _OPTIONS.items()}
    return ready_made(hook, profile, info.data["queue"], **options)
