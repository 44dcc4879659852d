"""The checks file: what must keep working during a rollout, and what must hold after it."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from scanner.profile.hook import one_statement
from scanner.profile.values import ColumnName, Listed, Name, Script, Section, TableName
from scanner.rollout.documents import read_document

_TRANSACTION_CONTROL = {"abort", "begin", "commit", "end", "prepare", "rollback", "start"}


def _statement(text: str) -> str:
    if one_statement(text)[0].word in _TRANSACTION_CONTROL:
        raise ValueError("must not begin or end a transaction: every check is rolled back")
    return text


def _rows(value: object) -> object:
    if not isinstance(value, list):
        return [[value]]
    if not all(isinstance(row, list) for row in value):
        raise ValueError('must be one value, or a list of rows such as [[1, "a"], [2, "b"]]')
    return value


Statements = Annotated[
    list[Annotated[Script, AfterValidator(_statement)]], Field(min_length=1), Listed
]


class Probe(Section):
    name: Name
    sql: Statements


class Preserve(Section):
    table: TableName
    columns: Annotated[list[ColumnName], Field(min_length=1), Listed]


class After(Section):
    name: Annotated[str, Field(min_length=1)]
    sql: Statements
    expect: Annotated[list[list[object]], BeforeValidator(_rows)]


class Budgets(Section):
    """The defaults are also the ceilings, so that a verdict cannot be bought with a looser one."""

    file_seconds: float = Field(default=60, gt=0, strict=True)
    lock_wait_ms: float = Field(default=5000, gt=0, strict=True)

    @field_validator("*")
    @classmethod
    def _no_looser(cls, value: float, info: ValidationInfo) -> float:
        if value > (most := cls.model_fields[str(info.field_name)].default):
            raise ValueError(f"must be at most {most}, since a budget may only be tightened")
        return value


class Checks(Section):
    probes: list[Probe] = Field(default_factory=list)
    preserve: list[Preserve] = Field(default_factory=list)
    after: list[After] = Field(default_factory=list)
    budgets: Budgets = Budgets()

    @field_validator("probes", "preserve", "after")
    @classmethod
    def _distinct(cls, entries: list[Probe | Preserve | After]) -> list[Probe | Preserve | After]:
        names = [entry.table if isinstance(entry, Preserve) else entry.name for entry in entries]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice")
        return entries


def load_checks(path: Path) -> Checks:
    return read_document(path, str(path), tomllib.loads, Checks)
