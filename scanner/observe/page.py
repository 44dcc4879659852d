"""The status page: the daemon's state, for a person with a browser."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from urllib.parse import urlencode

from aiohttp import web

from scanner.observe import answers
from scanner.observe.concerns import (
    badness,
    command_for,
    concern_of,
    concerns_of,
    each_with_tables,
    worst_first,
)
from scanner.observe.examples import Look
from scanner.observe.rendering import TEMPLATES
from scanner.observe.standing import LATE_SECONDS
from scanner.observe.state import State
from scanner.observe.status import READ_ONLY, ProfileStatus, Snapshot, SourceStatus, Standing

Looking = Callable[[ProfileStatus, SourceStatus], Look | None]
OPENED = 5  # concerns that come with their rows
_STALE_SECONDS = 90  # twice the longest time that the monitor leaves between readings
_POLICY = (
    "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_QUESTIONS = {
    "Is my data right?": answers.is_it_right,
    "Is it getting better?": answers.is_it_improving,
    "What is breaking it?": answers.what_breaks_it,
}


def address(profile: ProfileStatus, source: SourceStatus) -> str:
    """It has no path, so it also works behind a proxy that adds a prefix."""
    tenant = {"schema": profile.tenant} if profile.tenant else {}
    return "?" + urlencode({"profile": profile.profile, "source": source.source, **tenant})


def status_page(
    state: State,
    look_at: Looking = lambda profile, source: None,
    query: Mapping[str, str] = {},
    *,
    refreshing: bool = False,
) -> web.Response:
    """The front page, or the source that `query` names. A refresh gets no styles and no script."""
    snapshot, nonce = state.snapshot, secrets.token_urlsafe()
    read_only = state.problem == READ_ONLY  # which stops the work, but not the readings
    current = (state.ready or read_only) and state.snapshot_age <= _STALE_SECONDS

    def activity(profile: ProfileStatus) -> str:
        if profile.paused or state.unsaved_pause:
            return "paused"
        if not current:
            return "unknown"
        if read_only:
            return "stopped"
        return "held" if any(hold.held for hold in profile.holds) else "running"

    wanted = query.get("source")
    view = _source_view(snapshot, query) if wanted else _front_view(snapshot)
    text = TEMPLATES.get_template("live.html" if refreshing else "page.html").render(
        view,
        state=state,
        wanted=wanted,
        current=current,
        read_only=read_only,
        nonce=nonce,
        late_seconds=LATE_SECONDS,
        opened=OPENED,
        questions=_QUESTIONS,
        activity=activity,
        address=address,
        command_for=command_for,
        look_at=look_at,
        standings=_standings,
        worst_first=worst_first,
    )
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    status = 404 if wanted and not view["chosen"] and current and not refreshing else 200
    return web.Response(text=text, status=status, content_type="text/html", headers=headers)


def _standings(*profiles: ProfileStatus) -> dict[Standing, int]:
    """How many sources have each standing, from the worst."""
    counts = Counter(source.standing for profile in profiles for source in profile.sources)
    return {standing: counts[standing] for standing in Standing if counts[standing]}


def _front_view(snapshot: Snapshot) -> dict[str, object]:
    concerns = concerns_of(snapshot)
    troubled = list(dict.fromkeys(concern.profile.profile for concern in concerns))

    def order(profile: ProfileStatus) -> tuple[int, int]:
        place = troubled.index(profile.profile) if profile.profile in troubled else len(troubled)
        return place, min((source.standing.rank for source in profile.sources), default=0)

    return {
        "concerns": concerns,
        "profiles": sorted(snapshot.profiles, key=order),
        "counts": _standings(*each_with_tables(snapshot)),
    }


def _source_view(snapshot: Snapshot, query: Mapping[str, str]) -> dict[str, object]:
    """`chosen` is the profile, or the tenant, with only that source in it."""
    matching = [
        (profile, source)
        for profile in (*snapshot.profiles, *snapshot.schemas)
        if profile.profile == query.get("profile", profile.profile)
        for source in profile.sources
        if source.source == query["source"]
    ]
    for profile, source in matching:
        if profile.tenant == (query.get("schema") or None):
            tenants = [(t, s) for t, s in matching if t.tenant and t.profile == profile.profile]
            return {
                "chosen": profile.model_copy(update={"sources": [source]}),
                "concern": None if profile.tenants else concern_of(profile, source),
                "tenants": sorted(tenants, key=lambda t: badness(t[1])) if profile.tenants else [],
            }
    return {"chosen": None}
