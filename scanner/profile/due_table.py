"""The table that says when each owner next rolls over."""

from dataclasses import dataclass

from scanner.db.sql import Sql
from scanner.errors import ProfileError
from scanner.profile.rollover import Rollover
from scanner.profile.tables import TIMESTAMPTZ, Table


@dataclass(frozen=True)
class DueTable:
    slots: dict[str, Sql | str]

    @classmethod
    def of_application(cls, table: Table, rollover: Rollover) -> "DueTable":
        owner, due, attempts, error = map(
            table.column, (rollover.owner, rollover.due, rollover.attempts, rollover.error)
        )
        if due.type != TIMESTAMPTZ:
            raise ProfileError(f"{table.name}.{due.quoted} must be timestamptz, not {due.type}")
        slots: dict[str, Sql | str] = {
            "table": table.name,
            "mine": f"{owner.quoted} is not null" if not owner.not_null else "true",
            "owner": owner.quoted,
            "owner_text": owner.text(),
            "owner_type": owner.type,
            "due": due.quoted,
            "attempts": attempts.quoted,
            "error": error.quoted,
            "error_length": str(error.length or 2000),
            "no_error": "''" if error.not_null else "null",
        }
        if rollover.success:
            slots["success"] = table.column(rollover.success).quoted
        return cls(slots)

    def fill(self, statement: Sql) -> Sql:
        return statement.format(**self.slots)
