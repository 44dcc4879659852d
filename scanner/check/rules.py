"""Checking a rule on a window of its table, on some owners, or on some groups or rows.

A window ends with the last row of a group, so no page splits one.
"""

import json
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import NamedTuple

from scanner.check.findings import NO_LIMIT, Examined, Finding, TellEdge
from scanner.check.read_only import read_only
from scanner.db.failures import TooSlow
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import declared, ranges
from scanner.plan.explaining import nodes_of
from scanner.plan.judging import Judging
from scanner.plan.late_reads import volatilities
from scanner.plan.ranges import SOME_OWNER, Term
from scanner.plan.reads import Reads, statement_reads
from scanner.plan.rules import SQL, RulePlan, is_column
from scanner.plan.walking import estimate_rows


class _Watermark(NamedTuple):
    key: str
    rows: int  # of the table, if they have no index and so were counted


class RuleCheck:
    def __init__(self, plan: RulePlan) -> None:
        self.plan, self.key, self.judging = plan, plan.key, Judging(plan)
        self.identity = f"rule {plan.key.identity}"
        self._reads_late: bool | None = None

    @property
    def settles(self) -> bool:
        return bool(self.plan.rule.wait)

    async def watermark(self, tx: Transaction) -> str | None:
        try:
            greatest = await self.key_before_the_last(tx, 0)
            # Statistics may be old or absent, and the length of the pages rests on this.
            rows = 0 if self.plan.indexed else await self._count(tx, Sql.of("true"))
        except TooSlow:
            if self.plan.indexed:
                raise
            raise ProfileError(
                f"{self.plan.rule.label}: no index serves it, and {self.plan.table.name} is too "
                "large to read within the statement timeout: `scanner doctor` names the index"
            ) from None
        return None if greatest is None else json.dumps(_Watermark(greatest, rows))

    async def estimate(self, tx: Transaction) -> int:
        statement = self.judging.fill(SQL["select"].format(expressions=""), self.plan.rows())
        explained = await tx.value(declared.SQL["explain"].format(statement=statement))
        return int(nodes_of(explained)[0]["Plan Rows"])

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
        if not size:
            return await self._judge(tx, "false", 0)
        end = _Watermark(*json.loads(watermark))
        edge = await self._key_at(tx, self.judging.window(cursor, end.key), size - 1)
        until = end.key if edge is None else edge
        if tell:
            tell(None if edge == end.key else edge)
        seen = await self._judge(tx, self.judging.window(cursor, until), most)
        if edge is not None and not seen.more:
            walked = max(size, seen.examined)  # `where` may have left most of them out
            seen = replace(seen, more=edge != end.key, last_key=edge, walked=walked)
        return replace(seen, fixed=await self._read_anyway(tx, edge, end.rows))

    async def step_over(self, tx: Transaction, cursor: str | None, watermark: str) -> Examined:
        end = _Watermark(*json.loads(watermark))
        key = await self._key_at(tx, self.judging.window(cursor, end.key), 0)
        return Examined(more=key not in (None, end.key), last_key=key)

    async def recheck(
        self, tx: Transaction, subjects: Sequence[str], by_row: bool, after: str | None, most: int
    ) -> Examined:
        if by_row:
            chosen = self.judging.at_keys(subjects)
        else:
            groups = await self.groups_of(tx, subjects)
            chosen = self.judging.of_owners([*subjects, *groups.values()])
        seen = await self._judge(tx, ranges.every([chosen, self.judging.window(after, None)]), most)
        return replace(seen, fixed=await self._read_anyway(tx, None, 0))

    async def reads(self, tx: Transaction) -> Reads:
        return await statement_reads(tx, self.plain(""))

    def plain(self, source: str) -> Sql:
        return self.judging.judged(SQL["plain"].format(source=literal(source)), "true")

    def for_some_owner(self) -> Sql:
        """For `watch = true`. No changed row names an owner that is computed."""
        if not is_column(self.plan.table, self.plan.owner):
            return self.plain("")
        owned = Term(self.plan.owner.quoted, self.plan.owner.type).among([SOME_OWNER], opaque=False)
        return self.judging.judged(SQL["plain"].format(source=literal("")), owned)

    async def groups_of(self, tx: Transaction, values: Sequence[str]) -> dict[str, str]:
        """If the owner is made from one column: the group of each of that column's values."""
        if not (values and (column := self.plan.owners_column)):
            return {}
        statement = SQL["of_value"].format(
            expression=self.plan.owner.quoted,
            type=column.type,
            column=column.quoted,
            alias=self.plan.table.alias,
        )
        async with self._reading(tx):
            rows = await tx.fetch(statement, owners=list(values))
        return {value: group for value, group in rows if group not in (None, value)}

    async def key_before_the_last(self, tx: Transaction, rows: int) -> str | None:
        """The key of the row that has this many after it."""
        return await self._key_at(tx, "true", rows, backwards=True)

    async def spread_keys(self, tx: Transaction, parts: int, percent: float) -> list[str]:
        """Where a sample's windows begin. With no index there are none: a sweep is cheaper."""
        if not self.plan.indexed:
            return []
        statement = self.judging.fill(SQL["spread"], self.plan.rows())
        async with self._reading(tx):
            return list(await tx.value(statement, parts=parts, percent=percent))

    async def _key_at(
        self, tx: Transaction, chosen: Sql | str, skipped: int, *, backwards: bool = False
    ) -> str | None:
        rows = self.plan.rows(chosen, where=self.plan.walks_where)
        statement = self.judging.fill(SQL["key_at"], rows, backwards=backwards)
        async with self._reading(tx, SQL["in_index_order"]):
            key: str | None = await tx.value(statement, skipped=skipped)
        return key

    async def _count(self, tx: Transaction, rows: Sql) -> int:
        async with self._reading(tx, SQL["by_index"]):
            return int(await tx.value(self.judging.fill(SQL["count"], rows)))

    async def _read_anyway(self, tx: Transaction, edge: str | None, counted: int) -> int:
        """An index on only the first columns leaves all the rows that share them to be sorted."""
        plan = self.plan
        if not plan.indexed:
            return counted or await estimate_rows(tx, plan.table)
        if edge is None or plan.indexed == len(self.key.columns):
            return 0
        pairs = zip(self.key.terms[: plan.indexed], self.key.fields(edge), strict=False)
        shared = [term.equal(text) for term, text in pairs]
        return await self._count(tx, plan.rows(*shared, where=plan.walks_where))

    async def _judge(self, tx: Transaction, chosen: Sql | str, most: int | None) -> Examined:
        """With more than `most` findings, it ends at the last that fits, and says there is more."""
        statement = self.judging.judged(SQL["examine"], chosen)
        statement = statement.bind(most=NO_LIMIT if most is None else most)
        async with self._reading(tx, SQL["by_index"]):
            totals = await tx.row(statement)
            if totals["found"] and await self._must_run_twice(tx):
                totals = await tx.row(statement)
        found = totals["findings"] or []
        findings = [
            Finding(owner, detail, version, key, place=int(place), of_rule=True)
            for owner, detail, version, key, place, _ in found
        ]
        seen = Examined(
            totals["rows"], found=totals["found"], findings=findings, groups=totals["groups"]
        )
        if 0 < len(findings) < seen.found:
            last, rows = findings[-1], int(found[-1][-1])
            return Examined(rows, True, last.row, len(findings), findings, groups=last.place)
        return seen

    async def _must_run_twice(self, tx: Transaction) -> bool:
        """See plan/late_reads.py."""
        if self._reads_late is None:
            self._reads_late = bool(await volatilities(tx, await self.reads(tx)))
        return self._reads_late

    def _reading(
        self, tx: Transaction, planner: Sql | None = None
    ) -> AbstractAsyncContextManager[None]:
        """The block runs in the rule's time zone, cannot write, and goes by any index."""
        rule, settings = self.plan.rule, [planner] if planner and self.plan.indexed else []
        return read_only(tx, settings, rule.time_zone, f"{rule.label}: a rule")
