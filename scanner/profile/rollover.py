"""A profile's `[rollover]` section."""

from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import PlainValidator, model_validator

from scanner.days import find_zone, unknown_zone
from scanner.profile.values import ColumnName, Condition, Query, Section, TableName

_UTC = ZoneInfo("UTC")
_COLUMNS = ("owner", "due", "attempts", "error", "success")


def _zone(value: object) -> ZoneInfo:
    if zone := find_zone(str(value)):
        return zone
    raise ValueError(unknown_zone(str(value)))


class Rollover(Section):
    timezone: Annotated[ZoneInfo, PlainValidator(_zone)] = _UTC
    timezone_sql: Query | None = None
    catch_up: Literal["latest", "each"] = "latest"
    where: Condition | None = None

    table: TableName | None = None
    owner: ColumnName | None = None
    due: ColumnName = "next_refresh_at"
    attempts: ColumnName = "attempts"
    error: ColumnName = "last_error"
    success: ColumnName | None = None

    @model_validator(mode="after")
    def _columns_need_a_table(self) -> Self:
        for key in _COLUMNS:
            if key in self.model_fields_set and not self.table:
                raise ValueError(
                    f"`{key}` names a column of your own due table: add `table`, or leave it out"
                )
        return self

    @property
    def remembers_days(self) -> bool:
        """Whether owners have rows in scanner.rollovers.

        With one request for today in UTC, an application's due time already says everything.
        """
        zoned = self.timezone_sql is not None or self.timezone.key != _UTC.key
        return not self.table or zoned or self.catch_up == "each"
