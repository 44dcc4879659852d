"""A profile's `schemas`: which schemas are its tenants, and the names of their state."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from scanner.profile.values import Section, Select

_SEPARATOR = "@"  # no profile's name can hold it


class Schemas(Section):
    glob: str | None = None
    sql: Select | None = None

    @model_validator(mode="after")
    def _one_form(self) -> "Schemas":
        if bool(self.glob) == bool(self.sql):
            raise ValueError('must be a glob such as "tenant_*", or { sql = "select ..." }')
        return self


def _from_text(value: object) -> object:
    return (
        value
        if isinstance(value, dict)
        else {"glob": (isinstance(value, str) and value.strip()) or None}
    )


Tenancy = Annotated[Schemas, BeforeValidator(_from_text)]


def state_name(profile: str, schema: str | None) -> str:
    """What the control tables' `profile` column holds: `forum`, or `forum@tenant_1`."""
    return f"{profile}{_SEPARATOR}{schema}" if schema else profile


def split_name(name: str) -> tuple[str, str | None]:
    profile, _, schema = name.partition(_SEPARATOR)
    return profile, schema or None


def name_fields(name: str) -> dict[str, str]:
    """How a line of JSON says whose it is."""
    profile, schema = split_name(name)
    return {"profile": profile} | ({"schema": schema} if schema else {})


def narrowed(schemas: Sequence[str], only: Sequence[str]) -> set[str]:
    """A name is taken as it stands if it can be, and otherwise in any case, or as a glob."""
    chosen = set() if only else {*schemas}
    for text in only:
        loose = text.strip().strip('"').lower()
        matching = (s for s in schemas if s.lower() == loose or fnmatchcase(s.lower(), loose))
        chosen.update([text] if text in schemas else matching)
    return chosen
