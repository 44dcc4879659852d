"""Checking a profile's `[rollover]`: its SQL, and the application's due table."""

from dataclasses import replace
from datetime import UTC, datetime

from scanner.delivery.hooks import SQL
from scanner.doctor.hooks import require_column, result_of
from scanner.doctor.plans import SQL as DOCTOR
from scanner.doctor.plans import in_index_order, plan
from scanner.doctor.report import Report, Severity
from scanner.doctor.scans import LARGE
from scanner.lanes.rollover.hooks import zones_statement
from scanner.plan import advice
from scanner.plan.binding import Binding
from scanner.plan.keys import Key
from scanner.plan.walking import estimate_rows, look_up_statement
from scanner.profile.rollover import Rollover
from scanner.store import due_rows


async def check_rollover(
    report: Report, binding: Binding, rollover: Rollover, owners: Key | None
) -> None:
    if rollover.table:
        await _due_table(report, binding, rollover.table)
    if not owners:
        return
    owner_type = owners.columns[0].type
    if rollover.where:
        async with report.trying("rollover.where") as trial:
            statement = look_up_statement(replace(owners, where=rollover.where))
            await plan(report, trial, statement, owners=[])
    if hook := rollover.timezone_sql:
        async with report.trying("rollover.timezone_sql") as trial:
            request = SQL["zone_request"].format(owner_type=owner_type)
            columns = await result_of(report, trial, hook, request)
            await require_column(report, columns, "owner", owner_type, "S")
            await require_column(report, columns, "timezone", "text", "E")
            await plan(report, trial, zones_statement(owners, hook), owners=[])


async def _due_table(report: Report, binding: Binding, name: str) -> None:
    now = datetime.now(UTC)
    async with report.trying("rollover") as trial:
        table = await binding.lookups.due_table(report.tx)
        found = await binding.lookups.table(report.tx, name)
        due, owner = str(table.slots["due"]), str(table.slots["owner"])
        save, claim = table.fill(due_rows.SQL["save"]), table.fill(due_rows.SQL["claim"])
        if not await in_index_order(report, trial, claim, now=now, earliest=now, size=1):
            report.add(
                Severity.WARNING,
                "rollover",
                "no index is in due order, so every page sorts all that is due",
                *advice.index_lines(found.name, found.kind, [due, owner]),
            )
        led = await report.tx.value(DOCTOR["leads_an_index"], table=found.name, column=owner)
        if not led and (rows := await estimate_rows(report.tx, found)) >= LARGE:
            report.add(
                Severity.WARNING,
                "rollover",
                f"every page scans all of {found.name}, about {rows:,} rows, to save its owners",
                *advice.index_lines(found.name, found.kind, [owner]),
            )
        if report.installed:
            await plan(report, trial, save, now=now, owners=[], midnights=[], errors=[])
