"""A profile's `[[references]]`: columns that must name a row of another table."""

import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from scanner.profile.sources import AnyCase, Columns, Derived, entry_name
from scanner.profile.values import Condition, TableName

_ONLY_FOR_VALUES = (
    "query",
    "missing",
    "extra",
    "otherwise",
    "walk",
    "tolerance",
    "same",
    "guard",
    "together",
)


class Reference(Derived):
    """A declared entry whose formula is made from the catalog.

    An orphan is an `extra` row, unless it is to be nullified. Then it is a `wrong` one.
    """

    column: Columns
    to: TableName
    to_column: Columns | None = None
    to_where: Condition | None = None
    orphans: Annotated[Literal["report", "delete", "nullify"], AnyCase] = "report"

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_table(cls, entry: object) -> object:
        """It also fills in what `orphans` means for the keys of a declared entry."""
        if not isinstance(entry, dict):
            return entry
        if "columns" in entry:
            raise ValueError('the key is `column`, also for several: column = ["a", "b"]')
        for key in _ONLY_FOR_VALUES:
            if key in entry:
                raise ValueError(f"`{key}` goes with [[derived]], and not a reference: remove it")
        orphans = str(entry.get("orphans", "report")).strip().lower()
        implied: dict[str, object] = {"name": reference_name(entry)}
        implied |= {"action": "report"} if orphans == "report" else {"careful": True}
        if orphans == "delete":
            implied["extra"] = "delete"
        return implied | entry

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.action == "write" and self.orphans == "report":
            raise ValueError('action = "write" needs orphans = "delete" or "nullify": add one')
        if self.also and self.orphans != "nullify":
            raise ValueError('`also` goes with orphans = "nullify": remove it')
        for key, names in (("column", self.column), ("to_column", self.to_column or [])):
            if len({*names}) < len(names):
                raise ValueError(f"`{key}` names a column twice: remove one")
        return self

    @property
    def label(self) -> str:
        return f"references.{self.name}"


def reference_name(entry: dict[str, object]) -> str:
    """The name that a reference gives itself, or else its table's and its columns'."""
    if isinstance(name := entry.get("name"), str):
        return name
    listed = entry.get("column", [])
    columns = [str(each).strip() for each in (listed if isinstance(listed, list) else [listed])]
    plain = [name.strip('"') if name.startswith('"') else name.lower() for name in columns]
    table = entry_name(entry) if entry.get("table") else "reference"
    return re.sub(r"\W+", "_", "_".join([table, *plain]))[:63]
