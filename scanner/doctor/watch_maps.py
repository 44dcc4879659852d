"""Saying what `watch = true` has worked out, and what a hand-written map leaves out."""

from contextlib import suppress

from scanner.db.failures import RECORDED, describe
from scanner.doctor.report import Report, Severity
from scanner.findings.following import take_hop
from scanner.install.mapping import current_map, map_of
from scanner.plan.binding import Binding
from scanner.plan.watching.routes import Hop, Route, WatchMap
from scanner.plan.watching.working_out import SQL
from scanner.profile.sources import Source


async def explain_map(report: Report, binding: Binding, source: Source) -> bool:
    """Whether there is one. If not, the source's own check has said why."""
    try:
        found = await (current_map if report.installed else map_of)(report.tx, binding, source)
    except RECORDED as error:
        report.add(Severity.NOTE, f"{source.label}.watch", f"not worked out: {describe(error)}")
        return False
    key = f"{source.label}.watch"
    if found.routes:
        lines = [f"{table}: {_told(found, table)}" for table in found.routes]
        report.add(Severity.NOTE, key, "worked out from its plan", *lines)
    owner = await binding.lookups.owned_by(report.tx, source)
    if owner and not owner.not_null:
        message = f"a row whose {owner.quoted} is NULL has no owner, so only a sweep checks it"
        report.add(Severity.NOTE, key, message)
    for unseen in found.unseen:
        cure = (
            "If it reads no table, declare it IMMUTABLE. Otherwise write its query into the "
            "formula, or give `watch` a map by hand."
        )
        report.add(
            Severity.WARNING,
            key,
            f"{unseen}, which cannot be watched: only the regular sweep finds drift from there",
            *([cure] if unseen.startswith("the function") else []),
        )
    for hop in found.hops:
        await _check_hop(report, binding, key, hop)
    return True


async def check_coverage(report: Report, binding: Binding, source: Source) -> None:
    with suppress(*RECORDED):  # the source's own check says why
        read = (await map_of(report.tx, binding, source)).routes
        named = {(await binding.lookups.table(report.tx, name)).name for name in source.watch}
        own = (await binding.lookups.table(report.tx, source.table)).name
        for table in (table for table in read if table not in named):
            report.add(
                Severity.NOTE if table == own else Severity.WARNING,
                f"{source.label}.watch",
                f"it leaves out {table}, which {'it checks' if table == own else 'it reads'}: "
                "drift from a write there waits for the regular sweep",
                "Add the table, or write `watch = true`.",
            )


def _told(found: WatchMap, table: str) -> str:
    if table in found.swept:
        reason = found.why_swept or "no equality ties its rows to an owner"
        return f"a write brings a sweep forward, since {reason}"
    return "; and ".join(map(_route, found.routes[table]))


def _route(route: Route) -> str:
    joins = "".join(f", then {hop.table} from {hop.by} to {hop.to}" for hop in route.hops)
    return f"by {route.column}{joins}"


async def _check_hop(report: Report, binding: Binding, key: str, hop: Hop) -> None:
    try:
        async with report.tx.savepoint():
            await take_hop(report.tx, binding, hop, [])
    except RECORDED as error:
        report.add(
            Severity.WARNING,
            key,
            f"the join through {hop.table} cannot be followed, so a write that needs it brings a "
            f"sweep forward: {describe(error)}",
            f"{report.role} needs SELECT on its columns {hop.by} and {hop.to}.",
        )
        return
    table = await binding.lookups.table(report.tx, hop.table)
    by = table.column(hop.by)
    if not await report.tx.value(
        SQL["has_index"], oid=table.oid, column=by.name, is_array=by.is_array
    ):
        report.add(
            Severity.WARNING,
            key,
            f"following a write reads all of {table.name}, since no index begins with {by.quoted}",
            f"CREATE INDEX{'' if table.kind == 'p' else ' CONCURRENTLY'} ON {table.name} "
            f"{'USING gin ' if by.is_array else ''}({by.quoted});",
        )
