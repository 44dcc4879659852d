"""Comparing a declared entry whose rows go together. Pages walk the groups, and never split one.

A group is one finding: it settles, is counted and is written as one. Only a `detailed` check gives
a finding for each of its rows.
"""

import json
from collections.abc import Sequence

from asyncpg import Record

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import NO_LIMIT, Examined, Finding
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan import declared
from scanner.plan.comparison import Rows
from scanner.plan.declared import Declared
from scanner.plan.explaining import nodes_of
from scanner.plan.groups import LONGEST_GROUP, SQL, fingerprint_of
from scanner.plan.late_reads import reads_late

_KINDS = ("wrong", "missing", "extra")


class GroupCheck(DeclaredCheck):
    def __init__(self, plan: Declared, detailed: bool) -> None:
        super().__init__(plan, detailed)
        self._by_row = detailed
        self._mended = [kind for kind in _KINDS if plan.entry.treatment(kind) != "report"]
        self._writes = plan.entry.action != "request"  # now, or through a plan
        if plan.entry.action == "report":
            writing = plan.entry.model_copy(update={"action": "write"})
            self._mended = [kind for kind in _KINDS if writing.treatment(kind) == "write"]

    async def estimate(self, tx: Transaction) -> int:
        grouped = self.key.walking(SQL["estimate"])
        explained = await tx.value(declared.SQL["explain"].format(statement=grouped))
        return int(nodes_of(explained)[0]["Plan Rows"])

    async def portion(self, tx: Transaction, keys: Sequence[str], most: int) -> Sequence[str]:
        while keys[1:]:
            rows = self.comparison.at_keys(keys, indexed=self.indexed)
            statement = SQL["size"].format(table=self.key.table.name, table_rows=rows.table)
            if await tx.value(statement, most=most + 1) <= most:
                break
            keys = keys[: len(keys) // 2]
        return keys

    def statement(self, rows: Rows, stored: int | None = None, ordered: bool = False) -> Sql:
        comparison, requests = self.comparison, self.plan.entry.action == "request"
        statement = SQL["examine"].format(
            compared=self._compared,
            stored_rows=declared.SQL["count"] if self.plan.entry.query else "joined",
            names=", ".join(comparison.span_names),
            order=self.key.order(comparison.span_names),
            subject=comparison.span_text,
            owner=comparison.owner_text,
            key=comparison.key_text,
            key_order=self.plan.key.order(comparison.key_names),
            first_detail=comparison.detail if requests else "null::text",
            detail=comparison.detail if self._by_row else "null",
            listed="scanner_kind is not null" if self._by_row else "false",
            fingerprint=fingerprint_of(comparison),
            # A write locks the whole of a group.
            weight="size" if self.plan.entry.action == "write" and not self._by_row else "found",
        )
        return comparison.fill(statement.bind(mended=self._mended, longest=LONGEST_GROUP), rows)

    async def _compare(
        self,
        tx: Transaction,
        rows: Rows,
        most: int | None,
        stored: int | None = None,
        ordered: bool = False,
    ) -> Examined:
        """Once the findings fill a page, the window ends with the last group that has any."""
        statement = self.statement(rows).bind(most=NO_LIMIT if most is None else most)
        if not (groups := await tx.fetch(statement)):
            return Examined(groups=0)
        if groups[-1]["found_groups"] and await reads_late(tx, self.comparison):
            groups = await tx.fetch(statement) or groups
        if any(group["repeats"] for group in groups):
            await self._refuse_repeats(tx, rows)
        last = groups[-1]
        if most == 0:
            return Examined(last["examined"], found=last["found_groups"], groups=last["groups"])
        taken = [g for g in groups if g["found"] and (most is None or g["before"] < most)]
        findings = [finding for group in taken for finding in self._findings(group)]
        more = len(taken) < last["found_groups"]
        end = taken[-1] if more else last
        return Examined(
            end["examined"],
            more,
            end["subject"] if more else None,
            len(findings),
            findings,
            groups=end["groups"],
        )

    def _findings(self, group: Record) -> list[Finding]:
        why = self._why_not_written(group)
        kinds = sorted(group["kinds"], key=lambda kind: (kind not in self._mended, kind != "wrong"))
        whole = Finding(
            group["owner"],
            group["detail"],
            group["fingerprint"],
            group["subject"],
            kinds[0],
            guarded=bool(why),
            place=group["groups"],
        )
        if not self._by_row:
            return [whole]
        more = {"group_findings": group["found"]} | ({"why_guarded": why} if why else {})
        return [
            whole._replace(owner=owner, detail=json.dumps(json.loads(detail) | more), kind=kind)
            for owner, detail, kind in group["findings"]
        ]

    def _why_not_written(self, group: Record) -> str | None:
        if group["guarded"]:
            return "a row of its group fails a guard"
        if self._writes and group["size"] > LONGEST_GROUP:
            return f"its group has over {LONGEST_GROUP:,} rows"
        if self._writes and group["mixed"]:
            return "its group has a missing or an extra row that is only reported"
        return None
