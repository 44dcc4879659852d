"""Comparing a declared entry's table with its formulas: a window, some owners, or some rows.

Windows tile the whole key space, and the first and the last are open at one end. So a missing row
falls in one of them, wherever its key is.
"""

import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from scanner.check.findings import NO_LIMIT, Examined, Finding, TellEdge
from scanner.check.read_only import read_only
from scanner.db.failures import RECOVERABLE
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import ranges, walking
from scanner.plan.comparison import Comparison, Rows, term_like
from scanner.plan.declared import SQL, STRICTEST_PLANNER, Declared
from scanner.plan.explaining import Node, nodes_of, whole_scans
from scanner.plan.fixed_cost import may_have_any, read_anyway
from scanner.plan.late_reads import reads_late
from scanner.plan.ranges import Fields, Term
from scanner.plan.reads import Reads, formula_reads

_NOTHING = Rows(Sql.of("false"), Sql.of("false"))
_FEW = 5  # rows of a page that measures its fixed cost
_MANY = 50  # rows of a recheck that is worth measuring it for


class _Edge(NamedTuple):
    key: str | None  # None leaves the window open
    last: bool = False
    from_table: bool = False  # so the window has exactly `size` of its rows
    in_gap: bool = False


class DeclaredCheck:
    comparing = Comparison

    def __init__(self, plan: Declared, detailed: bool) -> None:
        self.plan, self.key, self.comparison = plan, plan.span, self.comparing(plan)
        self.identity = f"derived {plan.span.identity}"
        self._detailed = detailed or plan.entry.action == "request"
        self._compared = self.comparison.compared()
        self._planner: list[Sql] | None = None  # settings, once they have been chosen
        self._fixed: int | None = 0  # as in `Examined`; None if it has yet to be measured

    @property
    def settles(self) -> bool:
        return bool(self.plan.entry.wait)

    @property
    def indexed(self) -> bool:
        """Whether indexes are known to serve all that a window reads."""
        return bool(self._planner)

    @property
    def planner(self) -> Sql:
        """The settings under which they do."""
        return Sql.join(";", [*(self._planner or ()), SQL["planned_once"]])

    @property
    def may_be_unreached(self) -> bool:
        """By its plan, which `reading` has made."""
        return self._fixed != 0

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
            statement = self._query_edge(self.comparison.window([], []))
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
        tell: TellEdge | None = None,
    ) -> Examined:
        low, end = self.key.fields(cursor), json.loads(watermark)
        async with self.reading(tx, low or end):
            if not size:
                return await self._compare(tx, _NOTHING, 0)
            edge = await self._edge(tx, low, end, size, careful)
            if tell:
                tell(None if edge.last or edge.in_gap else edge.key)
            rows = self.comparison.window(low, self.key.fields(edge.key))
            seen = await self._compare(tx, rows, most, size if edge.from_table else None)
            if edge.key is None or edge.last:
                return replace(seen, fixed=self._fixed or 0)
            seen = replace(seen, fixed=await self._fixed_cost(tx))
        if seen.more:  # its findings have ended it before its edge
            return seen
        return replace(seen, more=True, last_key=edge.key, walked=size, in_gap=edge.in_gap)

    async def end_of_window(self, tx: Transaction, cursor: str, size: int) -> str | None:
        """The last key of the table's next rows, if there are that many and more follow."""
        keys, _ = await self._table_edge(tx, self.key.fields(cursor), [], size)
        return keys[0] if len(keys) > 1 else None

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
            seen = await self._compare(tx, rows, None if by_row else most, ordered=True)
            fixed = await self._fixed_cost(tx) if len(subjects) >= _MANY else self._fixed
        seen = replace(seen, fixed=fixed or 0)
        if not seen.more and seen.found > len(seen.findings):
            return replace(seen, more=True, last_key=seen.findings[-1].row)
        return seen

    async def portion(self, tx: Transaction, keys: Sequence[str], most: int) -> Sequence[str]:
        """The first of these findings, as many as one page can write."""
        return keys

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
        entry = self.plan.entry
        async with read_only(tx, self._planner or [], entry.time_zone, f"{entry.label}: a formula"):
            yield

    async def _choose_planner(self, tx: Transaction, sample: Fields) -> list[Sql]:
        """The settings under which no table is read whole, if there are any."""
        statement = self.statement(self.comparison.window(sample, sample), 0).bind(most=0)
        strictest = list(STRICTEST_PLANNER)
        async with tx.savepoint(setup=Sql.join(";", strictest)) as savepoint:
            savepoint.keep = False
            nodes = nodes_of(await tx.value(SQL["explain"].format(statement=statement)))
        self._fixed = None if may_have_any(nodes) else 0
        if whole_scans(nodes) or any(node["Node Type"] == "Foreign Scan" for node in nodes):
            return []
        return strictest if any(n["Node Type"] == "Nested Loop" for n in nodes) else strictest[:1]

    async def _fixed_cost(self, tx: Transaction) -> int:
        if self._fixed is None:
            self._fixed = 0
            with suppress(*RECOVERABLE):  # the pages will show whether a row is at fault
                async with tx.savepoint():
                    self._fixed = max((rows for _, rows in await self.unreached(tx)), default=0)
            if self._fixed:  # long pages are best left to the planner
                self._planner = []
        return self._fixed

    async def unreached(self, tx: Transaction) -> list[tuple[Node, int]]:
        """Run the first few rows, within `reading`, to see what they read of all the others."""
        keys, _ = await self._table_edge(tx, [], [], _FEW)
        end = self.key.fields(keys[0]) if keys else await self.first_of_the_query(tx)
        statement = self.statement(self.comparison.window([], end), 0).bind(most=0)
        return read_anyway(nodes_of(await tx.value(SQL["measure"].format(statement=statement))))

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
            edge = (
                _Edge(keys[0], passed, from_table=not self.plan.together)
                if len(keys) >= needed
                else edge
            )
        entry = self.plan.entry
        if not entry.query or entry.missing == "ignore" or not (careful or edge.key is None):
            return edge
        rows = self.comparison.window(low, self.key.fields(edge.key))
        try:
            async with tx.savepoint():
                keys = await tx.value(self._query_edge(rows), size=size)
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
        term = replace(term_like(self.key, 0, theirs.quoted, theirs.type_oid), nullable=False)
        statement = SQL["walk_edge"].format(
            walk=self.plan.walk.table.name,
            keys=f"cast({term.sql} as {first.type}) as scanner_k0",
            key_text=self.key.text(["scanner_k0"]),
            walk_rows=ranges.between([term], low[:1], []) if None not in low[:1] else "false",
            order=term.sql,
        )
        return list(await tx.value(statement, size=size))

    def _query_edge(self, rows: Rows) -> Sql:
        comparison = self.comparison
        statement = SQL["query_edge"].format(
            keys=_named(comparison.span_terms, comparison.span_names),
            key_text=comparison.span_text,
            order=self.key.order([term.sql for term in comparison.span_terms]),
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
        statement, most = self.statement(rows, stored, ordered), NO_LIMIT if most is None else most
        totals = await tx.row(statement, most=most)
        if totals["found"] and await reads_late(tx, self.comparison):
            totals = await tx.row(statement, most=most)
        findings = [
            Finding(owner, detail, fingerprint, row, kind, guarded == "true")
            for owner, detail, fingerprint, row, kind, guarded in totals["findings"] or []
        ]
        missing = Counter(finding.row for finding in findings if finding.kind == "missing")
        if totals["repeats"] or missing.total() > len(missing):
            await self._refuse_repeats(tx, rows)
        label = self.plan.entry.label
        if not self.key.columns and totals["joined"] > 1:
            raise ProfileError(
                f"{label}: {self.key.table.name} has several rows and no key: add a unique index"
            )
        return Examined(totals["examined"] + len(missing), found=totals["found"], findings=findings)

    async def _refuse_repeats(self, tx: Transaction, rows: Rows) -> None:
        """A row that was added since the edge was read looks like a repeat, so it is confirmed."""
        comparison = self.comparison
        statement = SQL["repeated_key"].format(
            keys=_named(comparison.query_terms, comparison.key_names),
            names=", ".join(comparison.key_names) or "()",
            key_text=comparison.key_json,
        )
        if key := await tx.value(comparison.fill(statement, rows)):
            named = ", ".join(f"{name} = {value}" for name, value in json.loads(key).items())
            raise ProfileError(
                f"{self.plan.entry.label}: the query returns more than one row"
                f"{f' for {named}' if named else ''}: group it by the key"
            )


def _named(terms: Sequence[Term], names: Sequence[str]) -> str:
    pairs = zip(terms, names, strict=True)
    return ", ".join(f"cast({term.sql} as {term.type}) as {name}" for term, name in pairs)
