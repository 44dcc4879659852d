"""Times as people type them on the command line."""

import re
from datetime import UTC, datetime, timedelta

import typer

from scanner.durations import parse_duration


def timestamp(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix(" UTC"))
    except ValueError:
        raise typer.BadParameter("must be a timestamp such as 2027-01-31T23:59:59Z") from None
    if not 1900 <= moment.year <= 9000:
        raise typer.BadParameter("must be in the years 1900 to 9000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def since(text: str, now: datetime) -> datetime:
    """A duration before `now`, or a timestamp."""
    try:
        # A bare number could be seconds, a year or a date, and `undo` must not guess.
        if "-" in text or re.match(r"\s*([0-9]{8}|[0-9.]+\s*$)", text):
            return timestamp(text)
        return now - timedelta(seconds=parse_duration(text))
    except (ValueError, typer.BadParameter):
        raise typer.BadParameter(
            "must be a duration such as 2h, or a timestamp such as 2027-01-31T09:00Z",
            param_hint="--since",
        ) from None
