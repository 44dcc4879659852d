"""One status for a profile with `schemas`: the sum of its tenants, or the worst of them.

Counts add up, ages and failures are the highest, and whatever is named gets its schema in front.
"""

from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from pydantic import BaseModel

from scanner.observe.status import LISTED, Cause, ProfileStatus, SourceStatus, Tenants
from scanner.runner.holds import HoldStatus

M = TypeVar("M", bound=BaseModel)
Named = tuple[str | None, M]  # the schema that it is about, if any
_LABELS = ("owner", "row_key")


def merged(root: ProfileStatus, tenants: Sequence[ProfileStatus]) -> ProfileStatus:
    """A tenant that is paused on purpose is not the worst, unless they all are."""
    if not tenants:
        return root.model_copy(update={"tenants": Tenants()})
    every = [(each.tenant, each) for each in (root, *tenants)]
    running = [(each.tenant, each) for each in tenants if not each.paused]
    sources: dict[str, list[Named[SourceStatus]]] = {}
    holds: dict[str, list[Named[HoldStatus]]] = {}
    for schema, each in every:
        for source in each.sources:
            sources.setdefault(source.source, []).append((schema, source))
        for hold in each.holds:
            holds.setdefault(hold.hold, []).append((schema, hold))
    paused = {each.tenant for each in tenants if each.paused}
    rollovers = [(schema, each.rollover) for schema, each in running or every if each.rollover]
    retries = _combine([(schema, each.retries) for schema, each in running or every])
    return _combine(
        every,
        profile=root.profile,
        tenant=None,
        tenants=_census(tenants),
        paused=not running,
        pause_reason=None if running else root.pause_reason or tenants[0].pause_reason,
        sources=[_source(parts, paused) for parts in sources.values()],
        holds=[_combine(parts, hold=name) for name, parts in holds.items()],
        retries=_combine(
            [(schema, each.retries) for schema, each in every],
            oldest_age_seconds=retries.oldest_age_seconds,
        ),
        rollover=_combine(rollovers) if rollovers else None,
        active_cron_jobs=root.active_cron_jobs,
    )


def _source(parts: Sequence[Named[SourceStatus]], paused: set[str | None]) -> SourceStatus:
    running = [(schema, s) for schema, s in parts if not (s.paused or schema in paused)]
    every, judged = [s for _, s in parts], [s for _, s in running or parts]
    all_paused = all(source.paused for source in every)
    watches = [(schema, s.watch) for schema, s in running or parts if s.watch]
    recent = zip_longest(*(reversed(s.recent_findings) for s in every), fillvalue=0)
    changes = [_labelled(schema, change) for schema, s in parts for change in s.changes]

    def unless_unknown(worst: Callable[[list[Any]], Any], name: str) -> Any:
        values = [getattr(source, name) for source in judged]
        return None if None in values else worst(values)

    return _combine(
        parts,
        source=every[0].source,
        paused=all_paused,
        pause_reason=every[0].pause_reason if all_paused else None,
        sweep=min(source.sweep for source in judged),
        failures=max(source.failures for source in judged),
        last_error=_worst([(schema, s.last_error) for schema, s in running or parts]),
        last_finished_at=unless_unknown(min, "last_finished_at"),
        coverage_age_seconds=unless_unknown(max, "coverage_age_seconds"),
        recent_findings=[*map(sum, recent)][::-1],
        changes=sorted(changes, key=lambda change: change.at, reverse=True)[:5],
        causes=_causes([cause for source in every for cause in source.causes]),
        watch=_combine(watches) if watches else None,
    )


def _causes(causes: Sequence[Cause]) -> list[Cause]:
    totals: dict[tuple[str, str, str], Cause] = {}
    for cause in causes:
        total = totals.setdefault(key := (cause.statement, cause.application, cause.role), cause)
        if total is not cause:
            times = filter(None, (total.last_drift_at, cause.last_drift_at))
            sums = {
                name: getattr(total, name) + getattr(cause, name) for name in ("changes", "drifted")
            }
            totals[key] = total.model_copy(
                update=sums | {"last_drift_at": max(times, default=None)}
            )
    return sorted(totals.values(), key=lambda c: -(c.drifted**2) / max(c.changes, 1))[:3]


def _census(tenants: Sequence[ProfileStatus]) -> Tenants:
    failing, paused = [], []
    for each in tenants:
        stopped = [s for s in each.sources if s.paused]
        errors = [
            f"{s.source} failed: {s.last_error}" for s in each.sources if s.state == "failing"
        ]
        if not each.paused and (errors := errors + each.problems):
            failing.append(f"{each.tenant}: {errors[0]}")
        elif each.paused or stopped:
            what, why = (
                ("", each.pause_reason)
                if each.paused
                else (f": {stopped[0].source}", stopped[0].pause_reason)
            )
            paused.append(f"{each.tenant}{what} is paused" + f" ({why})" * bool(why))
    active, troubles = len(tenants) - len(paused) - len(failing), [*failing, *paused][:LISTED]
    return Tenants(active=active, paused=len(paused), failing=len(failing), troubles=troubles)


def _combine(parts: Sequence[Named[M]], **given: object) -> M:
    """Each field that is not given is merged as its type suggests."""
    model = type(parts[0][1])
    for name in model.model_fields.keys() - given.keys():
        given[name] = _worst([(schema, getattr(part, name)) for schema, part in parts])
    return parts[0][1].model_copy(update=given)


def _worst(values: Sequence[tuple[str | None, Any]]) -> Any:
    if not (known := [(schema, value) for schema, value in values if value is not None]):
        return None
    plain = (value for _, value in known)
    match known[0][1]:
        case bool():
            return any(plain)
        case int():
            return sum(plain)
        case float():
            return max(plain)
        case str():
            return _labelled(*known[0])
        case list():
            items = ((_labelled(schema, item) for item in each) for schema, each in known if each)
            return list(islice(chain.from_iterable(items), LISTED))
        case BaseModel():
            return _combine(known)
    return min(plain)  # of times, the earliest


def _labelled(schema: str | None, item: Any) -> Any:
    if not schema:
        return item
    if isinstance(item, str):
        return f"{schema}: {item}"
    named = {
        name: _labelled(schema, text) for name in _LABELS if (text := getattr(item, name, None))
    }
    return item.model_copy(update=named)
