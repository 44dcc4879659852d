"""Who writes: whether a page can commit, a check that writes, and a repair that takes no lock."""

from scanner.db.sql import Sql
from scanner.doctor.plans import SQL, plan
from scanner.doctor.report import Report, Severity
from scanner.plan.explaining import Node
from scanner.profile.hook import Hook

_LOCK = (
    "Add a `lock` that takes the rows, or the advisory lock, that the application's writers take."
)


async def check_session(report: Report) -> None:
    found = await report.tx.row(SQL["session"])
    if found["standby"]:
        report.add(
            Severity.NOTE,
            "",
            "this server is a standby, where no page can commit: `audit` works here, and the "
            "daemon needs the primary",
        )
    elif found["read_only"]:
        cure = [
            "Run: SET default_transaction_read_only = off;",
            f"Then: ALTER ROLE {found['login']} IN DATABASE {found['database']} "
            "SET default_transaction_read_only = off;",
        ]
        if found["source"] in ("client", "session"):
            cure = ["The connection sets it: take it out of the URL, or out of the pooler's setup."]
        message = "default_transaction_read_only is on, so no page can commit (`audit` still works)"
        report.add(Severity.ERROR, "", message, *cure)


async def check_only_reads(report: Report, name: str, hook: Hook, page: Sql) -> bool:
    """Says so if it does more than read. Returns whether it could be planned."""
    async with report.trying(name) as trial:
        nodes = await plan(report, trial, SQL["result"].format(hook=hook.as_result(page)))
        if hook.writes() or _locks_rows(nodes):
            report.add(
                Severity.NOTE,
                name,
                f"it {'writes' if hook.writes() else 'locks rows'}. That is allowed, but neither "
                "`audit` nor a replica can run it",
            )
    return trial.passed


def check_unlocked(report: Report, plans: list[list[Node]], *, queues: bool) -> None:
    """`plans` are those of a repair's statements, in order. One that `queues` hands out jobs."""
    rewritten: list[str] = []
    done: dict[str, set[str]] = {}
    for nodes in plans:
        for node in (node for node in nodes if node["Node Type"] == "ModifyTable"):
            table = f"{node['Schema']}.{node['Relation Name']}"
            operations = done.setdefault(table, set())
            operations.add(node["Operation"])
            upserts = node.get("Conflict Resolution") == "UPDATE"
            replaces = upserts or {"Delete", "Insert"} <= operations
            if node["Operation"] in ("Update", "Merge") or (replaces and not queues):
                rewritten.append(table)
        if _locks_rows(nodes) and not done and nodes is not plans[-1]:
            return  # the later statements have their snapshots after this one's locks
    if rewritten:
        message = f"it rewrites rows of {', '.join(dict.fromkeys(rewritten))} with no `lock`. If it"
    elif not (done or queues):
        message = "it has no `lock`, and what its functions write cannot be seen. If it"
    else:
        return
    message += " recomputes a value in place, a change that commits meanwhile is lost"
    report.add(Severity.NOTE, "repair", message, _LOCK)


def _locks_rows(nodes: list[Node]) -> bool:
    return any(node["Node Type"] == "LockRows" for node in nodes)
