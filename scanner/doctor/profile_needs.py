"""All the privileges that a profile needs outside the scanner schema."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from scanner.check.hand_written import HandWrittenCheck
from scanner.check.kinds import declared_check
from scanner.check.step import check_of
from scanner.db.failures import RECORDED
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.delivery import hooks
from scanner.doctor import write_needs
from scanner.doctor.statement_needs import SQL, Need, needs_of
from scanner.lanes.rollover.hooks import zones_statement
from scanner.plan.binding import Binding
from scanner.plan.keys import Key
from scanner.plan.walking import look_up_statement
from scanner.profile.hook import Hook
from scanner.profile.rollover import Rollover
from scanner.profile.sources import Derived, HandWritten
from scanner.store import due_rows


class ProfileNeeds:
    def __init__(self, tx: Transaction, binding: Binding) -> None:
        self._tx, self._binding = tx, binding
        self.needs: set[Need] = set()
        self.whole = True  # or else some part could not be parsed

    async def gather(self) -> None:
        profile = self._binding.profile
        if profile.owners:
            async with self._part():
                await self._key(await self._binding.lookups.owners(self._tx))
        for source in profile.sources:
            async with self._part():
                await self._source(source)
        for entry in profile.derived:
            async with self._part():
                await self._entry(entry)
        for rule in profile.rules:
            async with self._part():
                await self._statement((await check_of(self._tx, self._binding, rule)).plain(""))
        if repair := profile.repair:
            for hook in filter(None, [*(repair.lock or []), repair.pending, *repair.sql]):
                async with self._part():
                    await self._repair(hook)
        if profile.rollover:
            async with self._part():
                await self._rollover(profile.rollover)
        for hold in profile.holds:
            async with self._part():
                await self._statement(hold.sql.alone())

    @asynccontextmanager
    async def _part(self) -> AsyncIterator[None]:
        """A part that fails has a remark of its own elsewhere in the report."""
        try:
            async with self._tx.savepoint(setup=SQL["row_security"].format(state="on")) as point:
                point.keep = False
                yield
        except RECORDED:
            self.whole = False

    async def _statement(self, statement: Sql) -> None:
        self.needs |= await needs_of(self._tx, statement)

    async def _key(self, key: Key) -> None:
        names = [column.name for column in key.columns]
        self.needs |= await write_needs.on_columns(self._tx, key.table, "SELECT", names)

    async def _source(self, source: HandWritten) -> None:
        check = await check_of(self._tx, self._binding, source)
        assert isinstance(check, HandWrittenCheck)
        if owner := check.owned_by:
            table = check.key.table
            self.needs |= await write_needs.on_columns(self._tx, table, "SELECT", [owner.name])
        await self._statement(check.plain(source.name))

    async def _entry(self, entry: Derived) -> None:
        plan = await self._binding.lookups.declared(self._tx, entry)
        await self._statement(declared_check(plan, detailed=False).plain(entry.name))
        if plan.walk:
            await self._key(replace(plan.walk, columns=plan.walk.columns[:1]))
        if write_needs.writes(plan):
            self.needs |= await write_needs.to_write(self._tx, plan)
            self.needs |= await write_needs.to_undo(self._tx, plan)
            for stamp in plan.stamps:
                reading = SQL["select"].format(expression=stamp.formula.condition())
                await self._statement(reading.format(table=plan.key.table.name))

    async def _repair(self, hook: Hook) -> None:
        owner = await self._binding.lookups.owner(self._tx)
        await self._statement(hooks.hook_statement(hook, owner.type, None))

    async def _rollover(self, rollover: Rollover) -> None:
        owners = await self._binding.lookups.owners(self._tx)
        if rollover.where:
            await self._statement(look_up_statement(replace(owners, where=rollover.where)))
        if rollover.timezone_sql:
            await self._statement(zones_statement(owners, rollover.timezone_sql))
        if rollover.table:
            due = await self._binding.lookups.due_table(self._tx)
            for name in ("claim", "backlog"):
                await self._statement(due.fill(due_rows.SQL[name]))
            table = await self._binding.lookups.table(self._tx, rollover.table)
            saved = [rollover.due, rollover.attempts, rollover.error]
            self.needs |= await write_needs.on_columns(self._tx, table, "UPDATE", saved)
