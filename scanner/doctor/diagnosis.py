"""One profile's examination. A part that fails does not stop the others from being looked at."""

from contextlib import suppress
from functools import partial

import asyncpg

from scanner.check.bounds import bounds_names, with_bounds
from scanner.check.hand_written import HandWrittenCheck
from scanner.check.page_columns import carried_by
from scanner.cron.jobs import SIDE_BY_SIDE, read_jobs
from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import RECOVERABLE
from scanner.db.transaction import Limits
from scanner.doctor.careful import check_careful
from scanner.doctor.declared import check_entry
from scanner.doctor.grants import list_grants
from scanner.doctor.hooks import check_check, check_hold, check_repair
from scanner.doctor.null_keys import note_null_keys, note_null_owners
from scanner.doctor.plans import SQL, check_where, plan
from scanner.doctor.replica import check_replica
from scanner.doctor.report import Remark, Report, Severity
from scanner.doctor.rollover import check_rollover
from scanner.doctor.rules import check_rule
from scanner.doctor.scans import check_scans
from scanner.doctor.watches import check_watch, check_watches
from scanner.doctor.writing import check_only_reads, check_session
from scanner.errors import NotInstalled, ProfileError, SchemaError
from scanner.install.registration import require_same_tables
from scanner.plan.binding import Binding
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table
from scanner.profile.hook import Hook
from scanner.profile.model import Profile
from scanner.profile.sources import HandWritten
from scanner.relay.senders import sender_for
from scanner.relay.signing import short_secrets
from scanner.runner.holds import Holds


async def diagnose(db: Database, binding: Binding) -> list[Remark]:
    limits = Limits(max(db.limits.statement, 10), lock=1)
    transaction = partial(db.transaction, read_only=True, limits=limits, schema=binding.schema)
    async with transaction() as tx:
        report = Report(tx, binding.profile.path, await tx.value(SQL["role"]))
        await check_session(report)
        await _control_schema(report, binding)
        owners, owner = await _owners(report, binding)
    # Each has a transaction of its own, since the time of one would not do for hundreds.
    for source in binding.profile.sources:
        async with transaction() as report.tx:
            await _source(report, binding, source, owner)
    for entry in binding.profile.derived:
        if owners or not binding.profile.owners:
            async with transaction() as report.tx:
                await check_entry(report, binding, entry)
    for rule in binding.profile.rules if owners or not binding.profile.owners else ():
        async with transaction() as report.tx:
            await check_rule(report, binding, rule)
    watched = []
    for each in binding.profile.watched:
        async with transaction() as report.tx:
            if await check_watch(report, binding, each):
                watched.append(each)
    async with transaction() as report.tx:
        await check_watches(report, binding, watched)
        if not (repair := binding.profile.repair):
            if any(source.action is None for source in binding.profile.sources):
                report.add(Severity.NOTE, "repair", "there is none, so [[sources]] only report")
        elif owner := owner or await _requests_owner(report, binding):
            await check_repair(report, repair, owner)
        else:
            report.add(Severity.NOTE, "repair", "can be checked only when [owners] is right")
        try:
            sender_for(binding.profile)
            for warning in short_secrets(repair):
                report.add(Severity.WARNING, "repair", warning)
        except ProfileError as error:
            report.add(Severity.ERROR, "repair", str(error).partition(": repair: ")[2])
        if rollover := binding.profile.rollover:
            await check_rollover(report, binding, rollover, owners)
        for hold in binding.profile.holds:
            await check_hold(report, hold)
        await _cron_jobs(report, binding.profile)
        await list_grants(report, binding)
    sound = all(remark.severity is not Severity.ERROR for remark in report.remarks)
    return report.remarks + await check_replica(db, binding, checks=sound)


async def blind_holds(holds: Holds, profile: Profile) -> list[Remark]:
    """The built-in holds that are on and could never fire."""
    return [
        Remark(Severity.WARNING, profile.path, f"the hold {hold.hold}", hold.error)
        for hold in await holds.read_built_in()
        if hold.error
    ]


async def _cron_jobs(report: Report, profile: Profile) -> None:
    try:
        jobs = await read_jobs(report.tx, profile)
    except asyncpg.InsufficientPrivilegeError:
        report.add(
            Severity.NOTE,
            "cron_jobs",
            "this role cannot tell whether they are active",
            f"Run: GRANT USAGE ON SCHEMA cron TO {report.role};",
        )
        return
    if jobs is None:
        return
    for job in jobs:
        if job["active"]:
            report.add(Severity.WARNING, "cron_jobs", f"{job['job_name']} {SIDE_BY_SIDE}")
    for name in sorted({*profile.cron_jobs} - {job["job_name"] for job in jobs}):
        report.add(Severity.NOTE, "cron_jobs", f"{name} does not exist, or is another role's")


async def _control_schema(report: Report, binding: Binding) -> None:
    tx, profile = report.tx, binding.profile
    try:
        async with tx.savepoint():
            await schema.require_schema(tx)
            await schema.require_grant(tx)
    except SchemaError as error:
        report.installed = False
        severity = Severity.NOTE if isinstance(error, NotInstalled) else Severity.ERROR
        report.add(severity, "", f"{error} (`audit` works without it)")
        return
    async with report.trying(""):
        await require_same_tables(tx, binding)
    async with report.trying(""):
        # A new tenant is registered by whichever scanner meets it first.
        names = {"profile": profile.name, "sources": [] if binding.tenant else profile.source_names}
        if not await tx.value(schema.SQL["registered"], **names):
            report.add(Severity.NOTE, "", str(schema.not_registered(profile.name)))
        for name, count in await tx.fetch(SQL["stray_changes"]):
            report.add(
                Severity.WARNING,
                "",
                f"{count:,} catalog changes name the unknown profile {name!r}, and reach nobody",
                "Mend the trigger, then update or delete those rows of scanner.catalog_inbox.",
            )


async def _owners(report: Report, binding: Binding) -> tuple[Key | None, Column | None]:
    """The key's column is given even if it is refused, so that the hooks can still be checked."""
    owners, column = binding.profile.owners, None
    if not owners:
        return None, None
    async with report.trying("owners"):
        table = await binding.lookups.table(report.tx, owners.table)
        await _readable(report, "owners", table)
        column = table.column(owners.key[0]) if owners.key else None
        key = await binding.lookups.owners(report.tx)
        note_null_owners(report, key)
        return key, key.columns[0]
    return None, column


async def _requests_owner(report: Report, binding: Binding) -> Column | None:
    """With no [owners], an entry that requests repairs gives their type."""
    with suppress(ProfileError):
        async with report.tx.savepoint():
            return await binding.lookups.owner(report.tx)
    return None


async def _source(
    report: Report, binding: Binding, source: HandWritten, owner: Column | None
) -> None:
    name, table, key = f"sources.{source.name}", None, None
    async with report.trying(name):
        table = await binding.lookups.table(report.tx, source.table)
        key = await binding.lookups.key(report.tx, source)
        await report.tx.use_zone(source.time_zone)  # the database may not know it
        if owner and (source.owner or source.settle or source.watch):
            await binding.lookups.owned_by(report.tx, source)
        if owner and binding.profile.action_of(source) == "request":
            await check_careful(report, binding, source)
    if table is None:
        return
    walkable = await _readable(report, name, table)
    if walkable and source.where:
        walkable = await _readable(report, f"{name}.where", table, source.where)
        if walkable and key:
            await check_where(report, f"{name}.where", key)
    if walkable and key:
        await note_null_keys(report, source, key)
    bounds, carried = await bounds_names(report.tx, source.check), "*"
    if key:
        with suppress(*RECOVERABLE):  # the check's own remark says what is wrong with it
            carried = await carried_by(report.tx, source.check, key, bounds)
    page = SQL["plain_page"].format(table=table.name, carried=carried)
    if key:
        page = with_bounds(page, key, bounds)
    elif bounds:
        return  # they have no type until the key is mended
    sound = await check_check(report, f"{name}.check", source.check, page, owner)
    if walkable and sound:
        sound = await check_only_reads(report, f"{name}.check", source.check, page)
    if walkable and sound and key and owner:
        check = HandWrittenCheck(source.check, key, owner, bounds=bounds, carried=carried)
        await check_scans(report, f"{name}.check", check)


async def _readable(report: Report, name: str, table: Table, where: Hook | None = None) -> bool:
    async with report.trying(name) as trial:
        condition = where.condition() if where else "true"
        await plan(report, trial, SQL["read"].format(table=table.name, where=condition))
    return trial.passed
