"""Finding the one row that makes a check fail, so that the rest can still be checked."""

from dataclasses import dataclass

from scanner.db.failures import TooSlow, describe, state_class
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.pages.walk import Check, Examined, next_keys

_TOO_MANY = 10
# Cardinality, data, constraint, function, size limit, RAISE; and corrupt data.
_ROW_CLASSES = ("21", "22", "23", "2F", "38", "39", "54", "P0")
_CORRUPT = "XX001"


def row_may_cause(error: Exception) -> bool:
    corrupt = getattr(error, "sqlstate", None) == _CORRUPT
    return isinstance(error, TooSlow) or state_class(error) in _ROW_CLASSES or corrupt


@dataclass
class Search:
    """Halves the suspect rows with each page. The names are those of the cursor's columns."""

    suspect_rows: int | None = None
    skips_in_a_row: int = 0

    def limit(self, size: int) -> int:
        return size if self.suspect_rows is None else min(size, max(1, self.suspect_rows // 2))

    def passed(self, seen: Examined) -> None:
        left = (self.suspect_rows or 0) - seen.examined
        self.suspect_rows = left if left > 0 and seen.more else None
        self.skips_in_a_row = 0

    async def failed(
        self,
        tx: Transaction,
        check: Check,
        cursor: str | None,
        watermark: str,
        size: int,
        error: Exception,
    ) -> Examined | None:
        """Gives the step over a row that is to be skipped, or None to try a smaller page.

        Raises if the fault is not a row's.
        """
        await check.examine_nothing(tx, cursor, watermark)
        if size > 1 or self.suspect_rows is None:
            self.suspect_rows = size
            return None
        if self.skips_in_a_row + 1 >= _TOO_MANY:
            raise ProfileError(f"the check fails on {_TOO_MANY} rows in a row: {describe(error)}")
        keys, more = await next_keys(tx, check.key, 1, cursor, watermark)
        # The next row is tried alone too, which saves a search when they come in runs.
        self.suspect_rows = 1 if more else None
        self.skips_in_a_row = self.skips_in_a_row + 1 if more else 0
        return Examined(more=more, last_key=keys[0] if keys else None)
