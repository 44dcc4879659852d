"""One status for a profile with `schemas`: the sum of its tenants, or the worst of them.

Each field has its rule here. Whatever is named gets its schema in front.
"""

from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from pydantic import BaseModel

from scanner.observe import status
from scanner.observe.status import LISTED, ProfileStatus, SourceStatus, Standing, Tenants
from scanner.runner.holds import HoldStatus

M = TypeVar("M", bound=BaseModel)
Named = tuple[str | None, M]  # the schema that it is about, if any
# It takes one field's values, none of them None, each with its schema.
Rule = Callable[[Sequence[tuple[str | None, Any]]], Any]
_LABELS = ("owner", "row_key")


def _plainly(merge: Callable[[list[Any]], Any]) -> Rule:
    return lambda values: merge([value for _, value in values])


def _first_named(values: Sequence[tuple[str | None, str]]) -> str:
    return str(_labelled(*values[0]))


def _some_named(values: Sequence[tuple[str | None, list[Any]]]) -> list[Any]:
    items = ((_labelled(schema, item) for item in each) for schema, each in values if each)
    return list(islice(chain.from_iterable(items), LISTED))


def _by_its_rules(values: Sequence[tuple[str | None, Any]]) -> Any:
    return _combine(values)


def _combine(parts: Sequence[Named[M]], **given: object) -> M:
    """Each field that is not given is merged by its rule."""
    model = type(parts[0][1])
    for name in model.model_fields.keys() - given.keys():
        rule = RULES[model][name]
        values = [(schema, v) for schema, part in parts if (v := getattr(part, name)) is not None]
        given[name] = rule(values) if values else None
    return parts[0][1].model_copy(update=given)


_SUM, _HIGHEST, _EARLIEST, _ANY = _plainly(sum), _plainly(max), _plainly(min), _plainly(any)
RULES: dict[type[BaseModel], dict[str, Rule]] = {
    ProfileStatus: {
        "read_only": _ANY,
        "in_place": _ANY,
        "rechecks": _by_its_rules,
        "stuck": _by_its_rules,
        "pruned": _SUM,
        "catalog": _by_its_rules,
        "outbox_oldest_age_seconds": _HIGHEST,
        "outbox": _by_its_rules,
        "notices": _some_named,
        "problems": _some_named,
    },
    SourceStatus: {
        "taking_turns": _ANY,
        "calls": _SUM,
        "examined": _SUM,
        "cursor_id": _first_named,
        "watermark_id": _first_named,
        "sweep_started_at": _EARLIEST,
        "sweep_examined": _SUM,
        "sweep_expected": _SUM,
        "sweep_age_seconds": _HIGHEST,
        "sweep_idle_seconds": _plainly(min),
        "fuse_blown": _ANY,
        "suspect_rows": _SUM,
        "skipped_count": _SUM,
        "skipped": _some_named,
        "not_compared": _SUM,
        "last_sweep_findings": _SUM,
        "reported_count": _SUM,
        "reported": _some_named,
        "never_still": _some_named,
        "bounces": _SUM,
        "bounce_advice": _plainly(lambda advice: advice[0]),
        "healed": _SUM,
        "undone": _SUM,
        "unhealed": _SUM,
        "unhealed_owners": _some_named,
        "verifying": _SUM,
    },
    status.Watch: {
        "findings": _SUM,
        "oldest_age_seconds": _HIGHEST,
        "sweep_owed": _ANY,
        "blind": _some_named,
        "records_causes": _ANY,
    },
    status.Retries: {
        "count": _SUM,
        "due": _SUM,
        "slow": _SUM,
        "oldest_age_seconds": _HIGHEST,
        "oldest": _some_named,
    },
    status.Rechecks: {"due": _SUM, "settling": _SUM},
    status.Stuck: {"count": _SUM, "some": _some_named},
    status.Outbox: {"jobs": _SUM, "failing": _SUM, "some": _some_named, "stopped": _first_named},
    status.Catalog: {"pending_scopes": _SUM, "last_error": _first_named},
    status.RolloverBacklog: {
        "due": _SUM,
        "oldest_due_age_seconds": _HIGHEST,
        "last_success_at": _EARLIEST,
    },
    HoldStatus: {"held": _ANY, "reason": _first_named, "error": _first_named},
}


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
    slowest = max(every, key=lambda source: source.settle_seconds)
    errors = [(schema, s.last_error) for schema, s in running or parts if s.last_error]
    # Even a tenant that is paused on purpose counts here. Of equals, the one checked longest ago.
    where, worst = min(parts, key=lambda p: (p[1].standing.rank, -(p[1].coverage_age_seconds or 0)))
    if worst.standing is Standing.RIGHT:
        where = None

    def unless_unknown(merge: Callable[[list[Any]], Any], name: str) -> Any:
        values = [getattr(source, name) for source in judged]
        return None if None in values else merge(values)

    return _combine(
        parts,
        source=every[0].source,
        standing=worst.standing,
        standing_reason=_labelled(where, worst.standing_reason),
        known=worst.known,
        settle_seconds=slowest.settle_seconds,
        settle_reason=slowest.settle_reason,
        paused=all_paused,
        pause_reason=every[0].pause_reason if all_paused else None,
        sweep=min(source.sweep for source in judged),
        failures=max(source.failures for source in judged),
        last_error=_first_named(errors) if errors else None,
        last_finished_at=unless_unknown(min, "last_finished_at"),
        coverage_age_seconds=unless_unknown(max, "coverage_age_seconds"),
        recent_findings=[*map(sum, recent)][::-1],
        changes=sorted(changes, key=lambda change: change.at, reverse=True)[:5],
        causes=[],  # they are ranked over all tenants, by the database
        watch=_combine(watches) if watches else None,
    )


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
            what, why = each.tenant, each.pause_reason
            if not each.paused:
                what, why = f"{each.tenant}: {stopped[0].source}", stopped[0].pause_reason
            paused.append(f"{what} is paused ({why})" if why else f"{what} is paused")
    active, troubles = len(tenants) - len(paused) - len(failing), [*failing, *paused][:LISTED]
    return Tenants(active=active, paused=len(paused), failing=len(failing), troubles=troubles)


def _labelled(schema: str | None, item: Any) -> Any:
    if not schema:
        return item
    if isinstance(item, str):
        return f"{schema}: {item}"
    named = {
        name: _labelled(schema, text) for name in _LABELS if (text := getattr(item, name, None))
    }
    return item.model_copy(update=named)
