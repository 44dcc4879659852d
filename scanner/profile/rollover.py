"""A profile's `[rollover]` section."""

from scanner.profile.values import ColumnName, Section, TableName


class Rollover(Section):
    table: TableName
    owner: ColumnName
    due: ColumnName
    attempts: ColumnName
    error: ColumnName
    success: ColumnName | None = None
