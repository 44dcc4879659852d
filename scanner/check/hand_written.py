"""Running a hand-written check on a window of its table, or on some owners' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from weakref import WeakKeyDictionary

from scanner.check.bounds import with_bounds
from scanner.check.findings import Examined, Finding, TellEdge, Window
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.late_reads import VOLATILE, volatilities
from scanner.plan.ranges import SOME_OWNER, Term
from scanner.plan.reads import Reads, statement_reads
from scanner.plan.tables import Column
from scanner.plan.walking import SQL, estimate_rows, greatest_key, next_keys
from scanner.profile.hook import Hook

# Whether a source's check must be run twice, by its key. Each sweep works that out afresh.
_runs_twice: WeakKeyDictionary[Key, bool] = WeakKeyDictionary()


@dataclass(frozen=True)
class HandWrittenCheck:
    hook: Hook
    key: Key
    owner: Column
    detailed: bool = False  # give each of an owner's details, and not only the first
    owned_by: Column | None = None
    bounds: tuple[str, ...] = ()  # the names under which it reads them
    carried: str = "*"  # the select list of `page`
    time_zone: str | None = None
    settles: bool = False  # which takes `owned_by`

    @property
    def identity(self) -> str:
        return self.key.identity

    async def watermark(self, tx: Transaction) -> str | None:
        _runs_twice.pop(self.key, None)
        async with tx.in_zone(self.time_zone):
            return await greatest_key(tx, self.key)

    async def estimate(self, tx: Transaction) -> int:
        return await estimate_rows(tx, self.key.table)

    def statement(self, cursor: str | None, watermark: str | None) -> Sql:
        return self.key.walking(_examining(self), cursor, watermark, self.carried)

    async def examine(
        self,
        tx: Transaction,
        cursor: str | None,
        watermark: str,
        size: int,
        most: int | None,
        *,
        careful: bool = False,
        tell: TellEdge | None = None,
    ) -> Examined:
        if tell and size:
            async with tx.in_zone(self.time_zone):
                finding = Sql.concat("select ", self.key.walking(SQL["edge"], cursor, watermark))
                keys = await tx.value(finding, size=size)
            tell(edge := keys[0] if len(keys) > 1 else None)
            if edge is not None:  # the size allows for rows that have been added since
                seen = await self.examine(tx, cursor, edge, 2 * size + 10, most)
                return seen if seen.more else replace(seen, more=True, last_key=edge)
        return await self._run(tx, self.statement(cursor, watermark).bind(size=size, most=most))

    async def step_over(self, tx: Transaction, cursor: str | None, watermark: str) -> Examined:
        async with tx.in_zone(self.time_zone):
            keys, more = await next_keys(tx, self.key, 1, cursor, watermark)
        return Examined(more=more, last_key=keys[0] if keys else None)

    async def recheck(
        self, tx: Transaction, subjects: Sequence[str], by_row: bool, after: str | None, most: int
    ) -> Examined:
        if self.owned_by is None:  # the profile has changed since, and a sweep will find them again
            return Examined()
        return await self.examine_owners(tx, subjects)

    async def examine_owners(
        self, tx: Transaction, owners: Sequence[str], window: Window | None = None
    ) -> Examined:
        """Look for these owners in their own rows, and in a window of a key that `is_plain`."""
        column = self.owned_by
        assert column is not None
        owned = Term(f"{column.quoted}::{column.type}", column.type).among(owners, opaque=False)
        asked = Term("owner", self.owner.type).among(owners, opaque=False)
        page = "window_and_owners_page" if window else "owners_page"
        statement = self._filled("examine_owners", page, asked=asked).format(owned=owned)
        after, until, size = (
            (window.after, window.until, window.room) if window else (None, None, 0)
        )
        statement = self.key.walking(statement, after, until, self.carried)
        return await self._run(tx, statement.bind(most=None, size=size))

    async def reads(self, tx: Transaction) -> Reads:
        return await statement_reads(tx, self.plain(""))

    def plain(self, source: str) -> Sql:
        statement = self._filled("plain", "whole_page").format(source=literal(source))
        return self.key.walking(statement, carried=self.carried)

    def for_some_owner(self) -> Sql:
        if not (column := self.owned_by):
            return self.plain("")
        term = Term(f"{column.quoted}::{column.type}", column.type)
        statement = self._filled("plain", "unordered_page").format(
            source=literal(""), owned=term.among([SOME_OWNER], opaque=False)
        )
        return self.key.walking(statement, carried=self.carried)

    async def _run(self, tx: Transaction, statement: Sql) -> Examined:
        async with tx.in_zone(self.time_zone):
            seen = await _examined(tx, statement)
            if seen.found and await self._must_run_twice(tx):
                seen = await _examined(tx, statement)
        return seen

    async def _must_run_twice(self, tx: Transaction) -> bool:
        """See plan/late_reads.py. A check that may write is run once, whatever it calls."""
        if self.key not in _runs_twice:
            called = set() if self.hook.writes() else await volatilities(tx, await self.reads(tx))
            _runs_twice[self.key] = bool(called) and VOLATILE not in called
        return _runs_twice[self.key]

    def _filled(self, name: str, page: str, once: bool = False, asked: Sql | str = "true") -> Sql:
        has_edge = page == "page_and_edge"
        relations = SQL[page].format(page=SQL["page"], edge=SQL["edge"])
        relations = with_bounds(relations, self.key, self.bounds, has_edge=has_edge)
        return (
            SQL[name]
            .format(
                hook=self.hook.as_result(relations), found=SQL["found"], findings=SQL["findings"]
            )
            .format(
                once="on (1)" if once else "",
                asked=asked,
                owner_type=self.owner.type,
                owner_text=self.owner.text("f.owner"),
                version=self._version(),
            )
        )

    def _version(self) -> Sql | str:
        if not (self.settles and (column := self.owned_by)):
            return "''"
        return SQL["version"].format(
            own_table=self.key.table.name, column=column.quoted, type=column.type
        )


@lru_cache(maxsize=1024)
def _examining(check: HandWrittenCheck) -> Sql:
    return check._filled("examine", "page_and_edge", once=not check.detailed)


async def _examined(tx: Transaction, statement: Sql) -> Examined:
    examined, more, last_key, found, findings = await tx.row(statement)
    return Examined(examined, more, last_key, found, [Finding(*row) for row in findings])
