"""What is logged about each page."""

import time

from scanner.lanes.result import Result
from scanner.log import log
from scanner.store.page import Status
from scanner.store.requests import Outcome

_REPEAT_AFTER = 60.0
_ERRORS_SHOWN = 3
_OWNERS_SHOWN = 500  # in one line


class PageLog:
    """Every delivery is logged. A page failure that repeats is logged once a minute."""

    def __init__(self) -> None:
        self._last_failure: dict[tuple[str, str, str | None], tuple[str | None, float]] = {}

    def record(self, result: Result) -> None:
        page = log.bind(profile=result.ran.profile, kind=result.ran.kind, source=result.about)
        page = page.bind(schema=result.ran.schema) if result.ran.schema else page
        page.debug(
            "page",
            outcome=result.status.value,
            size=result.size,
            examined=result.examined,
            seconds=round(result.ran.seconds, 6),
        )
        if together := result.together:
            event = "repaired" if together.in_place else "delivered"
            for first in range(0, len(together.owners), _OWNERS_SHOWN):
                some = together.owners[first : first + _OWNERS_SHOWN]
                page.info(event, outcome=Outcome.ENQUEUED.value, owners=some)
        for outcome in Outcome:
            deliveries = [d for d in result.deliveries if d.outcome is outcome]
            if not deliveries:
                continue
            owners = [delivery.request.owner for delivery in deliveries[:_OWNERS_SHOWN]]
            if more := len(deliveries) - len(owners):
                owners.append(f"... and {more:,} more")
            if deliveries[0].delivered:
                page.info(
                    "repaired" if deliveries[0].in_place else "delivered",
                    outcome=outcome.value,
                    owners=owners,
                )
            else:
                errors = [*{d.error: None for d in deliveries}][:_ERRORS_SHOWN]
                page.warning("not delivered", outcome=outcome.value, owners=owners, errors=errors)
        repeated = result.status is Status.FAILED and not self._is_news(result)
        for level, event, fields in result.remarks():
            if not (repeated and level == "error"):
                getattr(page, level)(event, **fields)

    def _is_news(self, result: Result) -> bool:
        lane, now = (result.ran.state_name, result.ran.kind, result.source), time.monotonic()
        last_error, when = self._last_failure.get(lane, ("", 0.0))
        if result.error == last_error and now - when < _REPEAT_AFTER:
            return False
        self._last_failure[lane] = result.error, now
        return True
