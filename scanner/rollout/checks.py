"""The checks file: what must keep working during a rollout, and what must hold after it."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator

from scanner.errors import ScannerError
from scanner.profile.hook import one_statement
from scanner.profile.values import ColumnName, Listed, Name, Script, Section, TableName, read_text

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

    file_seconds: float = Field(default=60, gt=0, le=60, strict=True)
    lock_wait_ms: float = Field(default=5000, gt=0, le=5000, strict=True)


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
    try:
        return Checks.model_validate(
            tomllib.loads(read_text(path)), context={"folder": path.parent}
        )
    except ValidationError as error:
        lines = []
        for problem in error.errors(include_input=False):
            place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "less_than_equal":
                message += ", since a budget may only be tightened"
            lines.append(f"{path}: {place[1:]}: {message}")
        raise ScannerError("\n".join(lines)) from None
    except tomllib.TOMLDecodeError as error:
        raise ScannerError(f"{path} is not valid TOML: {error}") from None
    except ValueError as error:
        raise ScannerError(f"{path} {error}") from None
