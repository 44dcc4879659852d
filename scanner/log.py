"""The logger that every module uses.

Under the command line it is structlog's. Inside someone else's program, which may have set
structlog up for itself, it hands lines to the standard logger `scanner`, and prints nothing.
"""

import logging
import re
from contextvars import ContextVar
from typing import Any

import structlog

embedded = ContextVar("embedded", default=False)


def without_passwords(message: str) -> str:
    """A connection string given in the wrong place would otherwise be quoted back."""
    message = re.sub(r"(:/+[^\s:/@]*:).*@", r"\1***@", message)  # a path keeps one slash of two
    return re.sub(r"(?i)(password\s*=\s*)('[^']*'|\S+)", r"\1***", message)


def _as_text(_: object, __: str, fields: dict[str, Any]) -> str:
    return " ".join([fields.pop("event"), *(f"{name}={value!r}" for name, value in fields.items())])


class _Log:
    def __init__(self) -> None:
        standard = logging.getLogger("scanner")
        standard.addHandler(logging.NullHandler())
        self._own = structlog.get_logger()
        self._embedded = structlog.BoundLogger(standard, [_as_text], {})  # type: ignore[list-item]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._embedded if embedded.get() else self._own, name)


log = _Log()
