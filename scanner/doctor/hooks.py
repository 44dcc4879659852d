"""Preparing a profile's hooks, and checking what they return."""

from scanner.db.sql import Sql
from scanner.delivery import hooks
from scanner.doctor.plans import SQL, plan
from scanner.doctor.report import Report, Trial
from scanner.doctor.writing import check_unlocked
from scanner.errors import ProfileError
from scanner.plan.tables import Column
from scanner.profile.hook import Hook
from scanner.profile.model import Hold
from scanner.profile.queues import ready_made
from scanner.profile.repair import Repair
from scanner.store.requests import arrays

_TEXT, _NUMBER = "S", "N"  # PostgreSQL's categories of types


async def result_of(report: Report, trial: Trial, hook: Hook, relation: Sql) -> dict[str, int]:
    trial.statement = SQL["result"].format(hook=hook.as_result(relation))
    return await report.tx.result_types(trial.statement)


async def require_column(
    report: Report, columns: dict[str, int], name: str, like: str, also: str = ""
) -> None:
    """The column must be of the same category as the type `like`, or of the category `also`."""
    if name not in columns:
        returned = ", ".join(columns) or "no columns"
        raise ProfileError(f"must return a column named {name}, and returns {returned}")
    got = await report.tx.row(SQL["type"], oid=columns[name], name=None)
    wanted = await report.tx.row(SQL["type"], oid=None, name=like)
    if got["category"] not in (wanted["category"], also):
        raise ProfileError(
            f"returns {name} as {got['name']}, where {like} is needed: "
            "select the right column, or cast it"
        )


async def check_check(
    report: Report, name: str, hook: Hook, page: Sql, owner: Column | None
) -> bool:
    async with report.trying(name) as trial:
        columns = await result_of(report, trial, hook, page)
        if owner:
            await require_column(report, columns, "owner", owner.type)
    return trial.passed


async def check_repair(report: Report, repair: Repair, owner: Column) -> None:
    request = hooks.SQL["request"].format(present="true", owner_type=owner.type)
    sections = {
        "lock": repair.lock or [],
        "pending": [repair.pending] if repair.pending else [],
        "sql": repair.sql,
    }
    plans, queues = [], bool(repair.queue or repair.pending)
    for section, listed in sections.items():
        for number, hook in enumerate(listed, start=1):
            name = f"repair.{section}" + (f"[{number}]" if len(listed) > 1 else "")
            async with report.trying(name) as trial:
                reading = None
                if number == len(listed) and hook.returns_rows:
                    reading = hooks.SQL["receipts" if section == "sql" else "matched"]
                    columns = await result_of(report, trial, hook, request)
                    if section == "sql" and "job_id" in columns:
                        queues = True
                    if section != "sql" or "job_id" in columns:
                        await require_column(report, columns, "owner", owner.type, _TEXT)
                    if section == "sql" and "target_version" in columns:
                        await require_column(report, columns, "target_version", "bigint", _NUMBER)
                statement = hooks.hook_statement(hook, owner.type, reading)
                nodes = await plan(report, trial, statement, **arrays([]))
                if section == "sql":
                    plans.append(nodes)
    if not (repair.lock or repair.queue) and len(plans) == len(repair.sql):
        check_unlocked(report, plans, queues=queues)
    if repair.queue == "pg-boss" and plans:
        await _check_pg_boss(report, repair)


async def _check_pg_boss(report: Report, repair: Repair) -> None:
    """It is the one queue that refuses jobs for a task that it has not been told of."""
    options = {"task": repair.task, "schema": repair.queue_schema}
    problems = ready_made("problems", "", "pg-boss", queue_name=None, priority=None, **options)
    async with report.trying("repair.task"):
        for (problem,) in await report.tx.fetch(problems.alone()):
            raise ProfileError(problem)


async def check_hold(report: Report, hold: Hold) -> None:
    async with report.trying(f"holds.{hold.name}") as trial:
        await plan(report, trial, hold.sql.alone())
        columns = await report.tx.result_types(hold.sql.alone())
        await require_column(report, columns, next(iter(columns), "held"), "boolean")
