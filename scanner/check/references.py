"""Finding a reference's orphans. Its windows are those of any declared entry."""

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Examined
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.comparison import Rows
from scanner.plan.orphans import OrphanComparison
from scanner.plan.references import SQL, PlannedReference

_PARENTS_PER_PROBE = 6  # hashing this many parents takes as long as looking one up by its index
_FEWEST_HASHED = 1000  # rows of a window; the estimate of a parent with no statistics is low


class ReferenceCheck(DeclaredCheck):
    plan: PlannedReference
    comparing = OrphanComparison

    def statement(self, rows: Rows, stored: int | None = None, ordered: bool = False) -> Sql:
        comparison, examined = self.comparison, SQL["count"].format(where=self.plan.tie.where)
        if stored is not None and not self.plan.entry.where:
            examined = Sql.of(":rows::bigint").bind(rows=stored)
        order = f"order by {self.key.order(comparison.key_names)}"
        statement = SQL["examine"].format(
            compared=self._compared,
            examined=examined,
            owner=comparison.owner_text,
            detail=comparison.detail if self._detailed else "null",
            fingerprint=comparison.fingerprint,
            key=comparison.key_text,
            order=order if ordered or self._detailed else "",
        )
        if self._hashes(stored):
            statement = SQL["hashed"].format(statement=statement)
        return comparison.fill(statement, rows)

    def _hashes(self, size: int | None) -> bool:
        """Whether reading every parent once is quicker than a look-up for each row of a window."""
        if not self.indexed or self.plan.remote or self.plan.tie.parent.kind not in "rpm":
            return False
        return (size or 0) >= max(_FEWEST_HASHED, self.plan.parent_rows / _PARENTS_PER_PROBE)

    async def _compare(
        self,
        tx: Transaction,
        rows: Rows,
        most: int | None,
        stored: int | None = None,
        ordered: bool = False,
    ) -> Examined:
        if stored is None and not ordered and self.indexed:  # the last window, which is open
            counting = Sql.concat("select ", SQL["count"].format(where="true"))
            stored = await tx.value(self.comparison.fill(counting, rows))
        if self._hashes(stored):
            await tx.script(SQL["by_hashing"])  # until `reading` rolls its savepoint back
        return await super()._compare(tx, rows, most, stored, ordered)
