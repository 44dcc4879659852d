"""What the status says about how late the application is, and what to do about it."""

from scanner.observe.status import SourceStatus
from scanner.profile.sources import Source

_LEARNED = {
    "clearing": "learned from a finding that cleared by itself",
    "bounce": "learned from a write that a late update made wrong again",
}


def describe_wait(status: SourceStatus, source: Source) -> None:
    learned = (status.known.learned_wait or 0) if source.learns else 0
    status.settle_seconds = round(max(source.wait, learned), 3)
    if learned > source.wait:
        status.settle_reason = _LEARNED.get(status.known.learned_from or "")
    elif source.wait:
        status.settle_reason = "the first wait of `careful`" if source.learns else "set by `settle`"
    if status.bounces and source.settle:
        status.bounce_advice = "raise `settle`, or remove it and set `careful = true`"
    elif status.bounces and not source.careful:
        status.bounce_advice = "set `careful = true`, which waits for such updates"
