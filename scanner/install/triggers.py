"""Making and dropping the triggers on watched tables.

That stops a table's writes until the commit, so each table gets a transaction of its own.
"""

from collections.abc import Sequence
from functools import partial

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.giving_way import WAIT_BRIEFLY, giving_way
from scanner.db.sql import Sql, do_block, literal, queries
from scanner.db.transaction import Limits, Transaction
from scanner.install import watches

_ALL = queries("triggers")
SQL = {
    name: statement.format(is_ours=_ALL["is_ours"], apply=_ALL["apply"], **watches.PARTS)
    for name, statement in _ALL.items()
}
_UNFINISHED = "the triggers are not yet as they should be, though the rest is done"
_PATIENT = Limits(statement=60, lock=2)


def triggers_script() -> str:
    """Repeatable statements that do what `update_triggers` does, for every profile at once."""
    watched = SQL["watched"].inline(profiles="null")
    steps = [
        watches.functions_script(),
        do_block(SQL["apply_each"].format(changes=SQL["changes"].format(watched=watched))),
        do_block(SQL["run_each"].format(statements=_unused(watched))),
        schema.access_script(),
    ]
    return ";\n".join(steps)


async def make_lacking_functions(db: Database) -> list[str]:
    """After an upgrade, for profiles that are not loaded too. It gives those that lacked any."""
    async with db.transaction(read_only=True, limits=_PATIENT) as tx:
        lacking = await tx.fetch(watches.LACKING_FUNCTIONS)
    for table, _ in lacking:
        await _run(db, watches.functions_script([table]))
    if lacking:
        await _run(db, schema.access_script())
    return [profile for _, profiles in lacking for profile in profiles]


async def update_triggers(db: Database, profiles: Sequence[str]) -> None:
    """Give these profiles' tables their triggers, and drop whatever no profile needs."""
    watched = SQL["watched"].bind(profiles=profiles)
    await _change_tables(db, watched)
    await _run_each(db, _unused(watched))


async def remove_triggers(db: Database) -> None:
    """All of them, with their functions. It works on a schema of any version, or none."""
    await _change_tables(db, SQL["nothing_watched"])
    await _run_each(db, SQL["unused_functions"].format(watched=SQL["nothing_watched"]))


async def tables_with_triggers(tx: Transaction) -> list[str]:
    return [table for (table,) in await tx.fetch(SQL["tables"])]


def _unused(watched: Sql) -> Sql:
    functions = SQL["unused_functions"].format(watched=watched)
    return Sql.join("\nunion all\n", [functions, SQL["unused_feeds"]])


async def _change_tables(db: Database, watched: Sql) -> None:
    async with db.transaction(read_only=True, limits=_PATIENT) as tx:
        changes = await tx.fetch(SQL["changes"].format(watched=watched))
    for change in changes:
        fields = {name: literal(text) if text else "null" for name, text in change.items()}
        one = SQL["one_change"].format(**fields)
        await _run(db, do_block(SQL["apply_each"].format(changes=one)))


async def _run_each(db: Database, statements: Sql) -> None:
    async with db.transaction(read_only=True, limits=_PATIENT) as tx:
        rows = await tx.fetch(statements)
    for (statement,) in rows:
        await _run(db, statement)


async def _run(db: Database, script: str) -> None:
    work = partial(Transaction.script, statements=f"{WAIT_BRIEFLY}; {script}")
    await giving_way(db, work, _UNFINISHED)
