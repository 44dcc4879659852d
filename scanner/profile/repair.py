"""A profile's `[repair]` section."""

from typing import Annotated

from pydantic import Field, field_validator

from scanner.profile.hook import Hook
from scanner.profile.values import Listed, Query, Section, Statement, require_rows

Statements = Annotated[list[Statement], Listed, Field(min_length=1)]


class Repair(Section):
    lock: Statements | None = None
    pending: Query | None = None
    sql: Statements

    @field_validator("lock")
    @classmethod
    def _names_the_locked(cls, lock: list[Hook]) -> list[Hook]:
        require_rows(lock[-1])
        return lock
