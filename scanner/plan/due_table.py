"""The table that says when each owner next rolls over."""

from dataclasses import dataclass

from scanner.db.sql import Sql
from scanner.errors import ProfileError
from scanner.plan.tables import TIMESTAMPTZ, Column, Table
from scanner.profile.rollover import Rollover

_NO_SUCCESS = "(null::timestamptz)"
_TYPES = {
    "due": (TIMESTAMPTZ,),
    "attempts": ("integer", "smallint", "bigint"),
    "error": ("text", "character varying", "citext"),
    "success": (TIMESTAMPTZ, "timestamp without time zone", "date"),
}


@dataclass(frozen=True)
class DueTable:
    slots: dict[str, Sql | str]

    @classmethod
    def of_scanner(cls) -> "DueTable":
        return cls(
            {
                "table": "scanner.rollovers",
                "mine": Sql.of("profile = :profile and next_refresh_at is not null"),
                "owner": "owner_id",
                "owner_text": "owner_id",
                "due": "next_refresh_at",
                "attempts": "attempts",
                "success": _NO_SUCCESS,
            }
        )

    @classmethod
    def of_application(cls, table: Table, rollover: Rollover) -> "DueTable":
        owner = _column(table, "owner", rollover.owner or _primary_key(table))
        error = _column(table, "error", rollover.error)
        success = rollover.success and _column(table, "success", rollover.success).quoted
        return cls(
            {
                "table": table.name,
                "mine": f"{owner.quoted} is not null" if not owner.not_null else "true",
                "owner": owner.quoted,
                "owner_text": owner.text(),
                "owner_type": owner.type,
                "due": _column(table, "due", rollover.due).quoted,
                "attempts": _column(table, "attempts", rollover.attempts).quoted,
                "error": error.quoted,
                "error_length": str(error.length or 2000),
                "no_error": "''" if error.not_null else "null",
                "success": success or _NO_SUCCESS,
            }
        )

    def fill(self, statement: Sql) -> Sql:
        return statement.format(**self.slots)


def _primary_key(table: Table) -> str:
    for index in table.indexes:
        if index.primary and len(index.columns) == 1 and index.columns[0]:
            return index.columns[0]
    raise ProfileError(f"{table.name} has no primary key of one column: name its `owner` column")


def _column(table: Table, key: str, name: str) -> Column:
    try:
        column = table.column(name)
    except ProfileError as error:
        raise ProfileError(f"{error} (`{key}` names this column)") from None
    if key in _TYPES and column.type not in _TYPES[key]:
        wanted = _TYPES[key][0].replace(TIMESTAMPTZ, "timestamptz")
        raise ProfileError(f"{table.name}.{column.quoted} must be {wanted}, not {column.type}")
    return column
