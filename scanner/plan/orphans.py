"""The SQL that finds a reference's orphans, in the shape of any declared entry's findings."""

import asyncio
import time
from collections.abc import Sequence
from functools import cached_property

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.comparison import Comparison, json_of
from scanner.plan.references import SQL, PlannedReference, open_writers, refuse_cascades

_LONGEST_WAIT, _BETWEEN_LOOKS = 0.2, 0.005  # seconds


class OrphanComparison(Comparison):
    plan: PlannedReference

    @cached_property
    def detail(self) -> str:
        """What is stored is the value that leads nowhere."""
        links = enumerate(self.plan.tie.links)
        stored = json_of((link.ours, f"scanner_c{n}") for n, link in links)
        expected = self.differing("scanner_e")
        fields = f"'key', {self.key_json}, 'stored', {stored}, 'expected', {expected}"
        return f"jsonb_build_object({fields})::text"

    def compared(self, carried: Sequence[str] = ()) -> Sql:
        plan, tie, columns = self.plan, self.plan.tie, [*carried]
        assert plan.owner is not None
        columns += ["xmin as scanner_xmin"] if self.entry.wait else []
        columns += [f"{term.sql} as scanner_k{n}" for n, term in enumerate(self.key.terms)]
        columns += [f"{plan.owner.quoted}::{plan.owner.type} as scanner_owner"]
        columns += [f"{link.ours.quoted} as scanner_c{n}" for n, link in enumerate(tie.links)]
        for n, value in enumerate(plan.values):
            columns.append(f"{value.column.quoted} as scanner_s{n}")
            columns.append(f"null::{value.column.type} as scanner_e{n}, true as scanner_d{n}")
        return SQL["orphans"].format(
            columns=", ".join(columns),
            kind="'wrong'" if plan.values else "'extra'",
            where=tie.where,
            orphaned=tie.orphaned_remotely if plan.remote else tie.orphaned,
        )

    async def reason_to_wait(self, tx: Transaction) -> str | None:
        """Waits a moment for the open transactions that have written the parents' table.

        One of them may hold a parent that nobody else can see yet. The orphans are locked by now,
        and the write's snapshot is later, so it sees each parent that had been inserted by then.
        """
        try:
            await refuse_cascades(tx, self.plan)  # a foreign key may be newer than the plan
        except ProfileError as error:
            raise ProfileError(f"{self.entry.label}: {error}") from None
        writers, until = await open_writers(tx, self.plan), time.monotonic() + _LONGEST_WAIT
        while writers and time.monotonic() < until:
            await asyncio.sleep(_BETWEEN_LOOKS)
            still = await open_writers(tx, self.plan)
            writers = (writers & still) | (still & {"prepared"})
        if not writers:
            return None
        parent = self.plan.tie.parent.name
        return f"a transaction that has written {parent} is still open, and may hold the parent"
