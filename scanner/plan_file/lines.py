"""A plan's two kinds of line: one header, and a line for each row."""

import json
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, Field

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store.journal import Values

SQL = queries("plan_file")
FORMAT = 1
LONGEST_LINE = 16_000_000  # characters
Changes = list[str]  # that are written together, each as `Row.change` gives it


class DatabaseName(BaseModel):
    """It is the same on a standby, so a plan can be made there and applied on the primary."""

    name: str
    oid: int
    cluster: str

    @classmethod
    async def read(cls, tx: Transaction) -> Self:
        return cls(**await tx.row(SQL["database"]))

    def __str__(self) -> str:
        return f"{self.name} (oid {self.oid}, in cluster {self.cluster})"


class Header(BaseModel):
    scanner_plan: int = FORMAT
    id: str = Field(pattern=r"^[0-9a-f]{16}$")  # the journal has it with each write
    database: DatabaseName
    definitions: dict[str, dict[str, str]]  # by profile and entry


class Row(BaseModel):
    """A line of `scanner audit --json`."""

    profile: str
    tenant: str | None = Field(None, alias="schema")
    source: str
    owner: str | None = None
    kind: Literal["wrong", "missing", "extra"]
    key: Values
    stored: Values
    expected: Values
    group: Values | None = None
    group_findings: int = Field(1, ge=1)  # the lines that its group must have

    def change(self) -> str:
        """What must still be true of the row when it is written, as JSON in one spelling."""
        fields = {"key": self.key, "stored": self.stored, "expected": self.expected}
        return _one_spelling({"kind": self.kind, **fields, **self._of_its_group})

    def bundle(self) -> str:
        """The same for the lines of one group, and empty for a row that is written alone."""
        return _one_spelling([self.group, self.group_findings]) if self.group else ""

    @property
    def _of_its_group(self) -> dict[str, Values]:
        return {"group": self.group} if self.group else {}


def key_json(key: Mapping[str, str | None]) -> str:
    return _one_spelling(key)


_one_spelling = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode
