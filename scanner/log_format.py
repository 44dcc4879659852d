"""Structured logs on stderr."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import Processor


def configure_logging(level: str, style: str | None, stream: Any = None) -> None:
    terminal = sys.stderr.isatty()
    renderer: Processor = structlog.processors.JSONRenderer()
    if (style or ("console" if terminal else "json")) == "console":
        # Values are shown escaped, so that text from the database cannot forge a line.
        renderer = structlog.dev.ConsoleRenderer(
            colors=terminal,
            repr_native_str=True,
            exception_formatter=structlog.dev.plain_traceback,
        )
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # plain tracebacks: the rich ones show secrets
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # Looked up for each line, since a progress bar swaps stderr to keep lines above itself.
        logger_factory=lambda *_: structlog.WriteLogger(stream or sys.stderr),
    )
    libraries = logging.StreamHandler(stream or sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    # It warns whenever a slow database makes it skip a tick, which is what we want it to do.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
