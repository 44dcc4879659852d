"""Comparing a declared entry's table with its formulas: a window, some owners, or some rows.

Windows tile the whole key space, and the first and the last are open at one end. So a missing row
falls in one of them, wherever its key is.
"""

import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

import asyncpg

from scanner.check.findings import Examined, Finding
from scanner.db.failures import RECOVERABLE, describe
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import ranges, walking
from scanner.plan.comparison import Comparison, Rows
from scanner.plan.declared import SQL, STRICTEST_PLANNER, Declared
from scanner.plan.explaining import nodes_of, whole_scans
from scanner.plan.late_reads import reads_late
from scanner.plan.ranges import Fields
from scanner.plan.reads import Reads, formula_reads

_NOTHING = Rows(Sql.of("false"), Sql.of("false"))


class _Edge(NamedTuple):
    key: str | None  # None leaves the window open
    last: bool = False
    from_table: bool = False  # so the window has exactly `size` of its rows
    in_gap: bool = False


class DeclaredCheck:
    comparing = Comparison

    def __init__(self, plan: Declared, detailed: bool) -> None:
        self.plan, self.key, self.comparison = plan, plan.key, self.comparing(plan)
        self.identity = f"derived {plan.key.identity}"
        self._detailed = detailed or plan.entry.action == "request"
        self._compared = self.comparison.compared()
        self._planner: list[Sql] | None = None  # settings, once they have been chosen

    @property
    def settles(self) -> bool:
        return bool(self.plan.entry.wait)

    @property
    def indexed(self) -> bool:
        """Whether indexes are known to serve all that a window reads."""
        return bool(self._planner)

    async def watermark(self, tx: Transaction) -> str:
        greatest = await walking.greatest_key(tx, self.key) if self.key.columns else None
        return json.dumps(self.key.fields(greatest))

    async def estimate(self, tx: Transaction) -> int:
        return await walking.estimate_rows(tx, self.key.table)

    async def first_of_the_query(self, tx: Transaction) -> Fields:
        """A key to plan with, when the table is empty."""
        if not (self.plan.entry.query and self.key.columns):
            return []
        async with self.reading(tx):
            statement = self._on_query_keys("query_edge", self.comparison.window([], []))
            return self.key.fields(next(iter(await tx.value(statement, size=1)), None))

    async def examine(
        self,
        tx: Transaction,
        cursor: str | None,
        watermark: str,
        size: int,
        most: int | None,
        *,
        careful: bool = False,
    ) -> Examined:
        low, end = self.key.fields(cursor), json.loads(watermark)
        async with self.reading(tx, low or end):
            if not size:
                return await self._compare(tx, _NOTHING, 0)
            edge = await self._edge(tx, low, end, size, careful)
            rows = self.comparison.window(low, self.key.fields(edge.key))
            seen = await self._compare(tx, rows, most, size if edge.from_table else None)
        if edge.key is None or edge.last:
            return seen
        return replace(seen, more=True, last_key=edge.key, walked=size, in_gap=edge.in_gap)

    async def step_over(self, tx: Transaction, cursor: str | None, watermark: str) -> Examined:
        low = self.key.fields(cursor)
        async with self.reading(tx, low):
            edge = await self._edge(tx, low, [], 1, careful=True)
        if edge.key is None:
            raise ProfileError("no one row is at fault")
        return Examined(more=True, last_key=edge.key)

    async def recheck(
        self, tx: Transaction, subjects: Sequence[str], by_row: bool, after: str | None, most: int
    ) -> Examined:
        async with self.reading(tx):
            if by_row:
                rows = self.comparison.at_keys(subjects, indexed=self.indexed)
            else:
                low = self.key.fields(after)
                rows = self.comparison.of_owners(subjects, low, indexed=self.indexed)
            seen = await self._compare(tx, rows, most, ordered=True)
        if seen.found > len(seen.findings):
            return replace(seen, more=True, last_key=seen.findings[-1].row)
        return seen

    async def reads(self, tx: Transaction) -> Reads:
        return await formula_reads(tx, self.plan)

    def plain(self, source: str) -> Sql:
        comparison = self.comparison
        statement = SQL["plain"].format(
            source=literal(source),
            owner=comparison.owner_text,
            detail=comparison.detail,
            compared=self._compared,
        )
        return comparison.fill(statement, comparison.window([], []))

    def statement(self, rows: Rows, stored: int | None = None, ordered: bool = False) -> Sql:
        comparison = self.comparison
        ordered = bool(self.key.columns) and (ordered or self._detailed)
        count = SQL["count"] if stored is None else Sql.of(":rows::bigint").bind(rows=stored)
        statement = SQL["examine"].format(
            compared=self._compared,
            stored_rows=count if self.plan.entry.query else "joined",
            owner=comparison.owner_text,
            detail=comparison.detail if self._detailed else "null",
            fingerprint=comparison.fingerprint,
            key=comparison.key_text,
            order=f"order by {self.key.order(comparison.key_names)}" if ordered else "",
        )
        return comparison.fill(statement, rows)

    @asynccontextmanager
    async def reading(self, tx: Transaction, sample: Fields = ()) -> AsyncIterator[None]:
        """The block runs in the entry's time zone, cannot write, and is planned to go by index."""
        if self._planner is None and self.key.columns:
            sample = sample or json.loads(await self.watermark(tx))
            self._planner = await self._choose_planner(tx, sample) if sample else None
        settings = Sql.join(";", [SQL["read_only"], *(self._planner or [])])
        if zone := self.plan.entry.time_zone:
            settings = Sql.join(";", [settings, SQL["in_zone"].format(zone=literal(zone))])
        try:
            async with tx.savepoint(setup=settings) as savepoint:
                savepoint.keep = False
                yield
        except asyncpg.ReadOnlySQLTransactionError as error:
            raise ProfileError(
                f"{self.plan.entry.label}: a formula must only read, and this one writes: "
                f"{describe(error)}. Take the write out of it, or out of the function that it calls"
            ) from None

    async def _choose_planner(self, tx: Transaction, sample: Fields) -> list[Sql]:
        """The settings under which no table is read whole, if there are any."""
        statement = self.statement(self.comparison.window(sample, sample), 0).bind(most=0)
        strictest = list(STRICTEST_PLANNER)
        async with tx.savepoint(setup=Sql.join(";", strictest)) as savepoint:
            savepoint.keep = False
            nodes = nodes_of(await tx.value(SQL["explain"].format(statement=statement)))
        if whole_scans(nodes):
            return []
        return strictest if any(n["Node Type"] == "Nested Loop" for n in nodes) else strictest[:1]

    async def _edge(
        self, tx: Transaction, low: Fields, end: Fields, size: int, careful: bool
    ) -> _Edge:
        """The table gives a window's end. Where it has a gap or has ended, the query does."""
        if not self.key.columns:
            return _Edge(None)
        needed, edge = 1 if careful else 2, _Edge(None)  # with two, a row follows the window
        if self.plan.walk and not careful:
            keys = await self._walk_edge(tx, low, size)
            edge = _Edge(keys[0]) if len(keys) >= needed else edge
        else:
            keys, passed = await self._table_edge(tx, low, end, size)
            edge = _Edge(keys[0], passed, from_table=True) if len(keys) >= needed else edge
        entry = self.plan.entry
        if not entry.query or entry.missing == "ignore" or not (careful or edge.key is None):
            return edge
        rows = self.comparison.window(low, self.key.fields(edge.key))
        try:
            async with tx.savepoint():
                keys = await tx.value(self._on_query_keys("query_edge", rows), size=size)
        except RECOVERABLE:
            if edge.key is None:
                raise
            return edge  # the comparison will meet the same error, and narrow it down by the table
        closer = len(keys) >= (2 if edge.key else needed)
        return _Edge(keys[0], in_gap=True) if closer else edge

    async def _table_edge(
        self, tx: Transaction, low: Fields, end: Fields, size: int
    ) -> tuple[list[str], bool]:
        """The edge, and whether every row that is left has been added since the sweep began."""
        rest = ranges.between(self.key.terms, low, end) if low and end else "true"
        statement = SQL["table_edge"].format(table=self.key.table.name, rest=rest)
        after = self._text(low) if low else None
        edge = self.key.walking(walking.SQL["edge"], after)
        keys, passed = await tx.row(statement.format(edge=edge), size=size)
        return keys, passed

    async def _walk_edge(self, tx: Transaction, low: Fields, size: int) -> list[str]:
        assert self.plan.walk is not None
        first, theirs = self.key.columns[0], self.plan.walk.columns[0]
        term = replace(self.comparison.term_like(0, theirs.quoted, theirs.type_oid), nullable=False)
        statement = SQL["walk_edge"].format(
            walk=self.plan.walk.table.name,
            keys=f"cast({term.sql} as {first.type}) as scanner_k0",
            key_text=self.key.text(["scanner_k0"]),
            walk_rows=ranges.between([term], low[:1], []) if None not in low[:1] else "false",
            order=term.sql,
        )
        return list(await tx.value(statement, size=size))

    def _on_query_keys(self, name: str, rows: Rows) -> Sql:
        comparison = self.comparison
        pairs = zip(comparison.query_terms, comparison.key_names, strict=True)
        statement = SQL[name].format(
            keys=", ".join(f"cast({term.sql} as {term.type}) as {name}" for term, name in pairs),
            names=", ".join(comparison.key_names) or "()",
            key_text=comparison.key_json if name == "repeated_key" else comparison.key_text,
            order=self.key.order([term.sql for term in comparison.query_terms]),
        )
        return comparison.fill(statement, rows)

    def _text(self, fields: Fields) -> str:
        return str(fields[0]) if self.key.bare else json.dumps(fields)

    async def _compare(
        self,
        tx: Transaction,
        rows: Rows,
        most: int | None,
        stored: int | None = None,
        ordered: bool = False,
    ) -> Examined:
        statement, most = self.statement(rows, stored, ordered), 2**31 - 1 if most is None else most
        totals = await tx.row(statement, most=most)
        if totals["found"] and await reads_late(tx, self.comparison):
            totals = await tx.row(statement, most=most)
        findings = [
            Finding(owner, detail, fingerprint, row, kind, guarded == "true")
            for owner, detail, fingerprint, row, kind, guarded in totals["findings"] or []
        ]
        missing = Counter(finding.row for finding in findings if finding.kind == "missing")
        label = self.plan.entry.label
        repeats = totals["repeats"] or missing.total() > len(missing)
        # A row that was added since the edge was read looks like a repeat, so it is confirmed.
        if repeats and (key := await tx.value(self._on_query_keys("repeated_key", rows))):
            named = ", ".join(f"{name} = {value}" for name, value in json.loads(key).items())
            raise ProfileError(
                f"{label}: the query returns more than one row"
                f"{f' for {named}' if named else ''}: group it by the key"
            )
        if not self.key.columns and totals["joined"] > 1:
            raise ProfileError(
                f"{label}: {self.key.table.name} has several rows and no key: add a unique index"
            )
        return Examined(totals["examined"] + len(missing), found=totals["found"], findings=findings)
