"""The status page: the daemon's state, for a person with a browser."""

import secrets
import time
from datetime import datetime

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from scanner.observe import answers
from scanner.observe.standing import LATE_SECONDS
from scanner.observe.state import State
from scanner.observe.status import ProfileStatus, SourceStatus
from scanner.wording import age, counted, key_words, printable

_STALE_SECONDS = 90  # twice the longest time that the monitor leaves between readings
_POLICY = (
    "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_TEMPLATES = Environment(
    loader=PackageLoader("scanner.observe"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_QUESTIONS = {
    "Is my data right?": answers.is_it_right,
    "Is it getting better?": answers.is_it_improving,
    "What is breaking it?": answers.what_breaks_it,
}


def _since(moment: datetime) -> str:
    return age(max(time.time() - moment.timestamp(), 0))


_TEMPLATES.filters.update(
    age=age, counted=counted, number="{:,}".format, printable=printable, since=_since
)
_TEMPLATES.globals.update(key_words=key_words, late_seconds=LATE_SECONDS, questions=_QUESTIONS)


def seconds_left(source: SourceStatus, now: float) -> float | None:
    """The rest of the sweep at its rate so far, or None if there is nothing to go by."""
    left = source.sweep_expected - source.sweep_examined
    if source.state != "sweeping" or not source.sweep_started_at:
        return None
    elapsed = now - source.sweep_started_at.timestamp()
    if min(left, elapsed, source.sweep_examined) <= 0:
        return None
    return left * elapsed / source.sweep_examined


def status_page(state: State) -> web.Response:
    nonce = secrets.token_urlsafe()
    stale = state.snapshot_age > _STALE_SECONDS

    def activity(profile: ProfileStatus) -> str:
        if profile.paused or state.unsaved_pause:
            return "paused"
        if stale or not state.ready:
            return "unknown"
        return "held" if any(hold.held for hold in profile.holds) else "running"

    text = _TEMPLATES.get_template("page.html").render(
        state=state,
        stale=stale,
        current=state.ready and not stale,
        nonce=nonce,
        activity=activity,
        seconds_left=seconds_left,
        read_at=time.time() - state.snapshot_age,
    )
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return web.Response(text=text, content_type="text/html", headers=headers)
