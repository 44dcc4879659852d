"""Structured logs on stderr, and what is logged about each page."""

import logging
import sys
import time

import structlog
from structlog.typing import Processor

from scanner.pages.results import Outcome, PageResult, Status

_REPEAT_AFTER = 60.0
_ERRORS_SHOWN = 3

log = structlog.get_logger()


def configure_logging(level: str, style: str | None) -> None:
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
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    # It warns whenever a slow database makes it skip a tick, which is what we want it to do.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


class PageLog:
    """Every delivery is logged. A page failure that repeats is logged once a minute."""

    def __init__(self) -> None:
        self._last_failure: dict[tuple[str, str, str | None], tuple[str, float]] = {}

    def record(self, result: PageResult) -> None:
        page = log.bind(profile=result.profile, kind=result.kind.value, source=result.source)
        page.debug(
            "page",
            outcome=result.status.value,
            size=result.size,
            examined=result.examined,
            seconds=round(result.seconds, 6),
        )
        if result.error and result.status is Status.PAUSED:
            page.error("source paused itself", reason=result.error)
        elif result.skipped is not None:
            page.error("row skipped", key=result.skipped, error=result.error)
        elif result.error and self._is_news(result, result.error):
            page.error("page failed", error=result.error, shrinking=result.narrowed)
        for warning in result.warnings:
            page.warning("needs attention", detail=warning)
        for outcome in Outcome:
            deliveries = [d for d in result.deliveries if d.outcome is outcome]
            if not deliveries:
                continue
            owners = [delivery.request.owner for delivery in deliveries]
            if deliveries[0].settled:
                page.info("delivered", outcome=outcome.value, owners=owners)
            else:
                errors = [*{d.error: None for d in deliveries}][:_ERRORS_SHOWN]
                page.warning("not delivered", outcome=outcome.value, owners=owners, errors=errors)
        if result.finished_sweep:
            page.info("sweep finished")

    def record_pruning(self, result: PageResult) -> None:
        if result.error and self._is_news(result, result.error):
            log.error("pruning failed", profile=result.profile, error=result.error)
        elif result.examined:
            log.info("pruned", profile=result.profile, rows=result.examined)

    def _is_news(self, result: PageResult, error: str) -> bool:
        lane, now = (result.profile, result.kind, result.source), time.monotonic()
        last_error, when = self._last_failure.get(lane, ("", 0.0))
        if error == last_error and now - when < _REPEAT_AFTER:
            return False
        self._last_failure[lane] = error, now
        return True
