"""What a profile may say. docs/profiles.md describes each key."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from scanner.durations import Seconds
from scanner.profile.repair import Repair
from scanner.profile.rollover import Rollover
from scanner.profile.values import (
    ColumnName,
    Condition,
    Listed,
    Name,
    Query,
    Script,
    Section,
    TableName,
)


class Keyed(Section):
    table: TableName
    key: Annotated[list[ColumnName], Listed, Field(min_length=1)] | None = None


class Owners(Keyed):
    @field_validator("key")
    @classmethod
    def _one_column(cls, key: list[str]) -> list[str]:
        if len(key) > 1:
            raise ValueError("must be one column")
        return key


class Source(Keyed):
    name: Name
    where: Condition | None = None
    every: Seconds = 300
    max_findings: Annotated[int, Field(ge=0, strict=True)] | None = None
    check: Query


class Hold(Section):
    name: Name
    sql: Query


class Takeover(Section):
    cursors: Query | None = None
    retries: Query | None = None
    requests: Query | None = None
    catalog: Query | None = None


class Profile(Section):
    name: Name
    setup: Script | None = None
    cron_jobs: Annotated[list[str], Listed] = Field(default_factory=list)
    takeover: Takeover = Takeover()
    owners: Owners
    sources: list[Source] = Field(default_factory=list)
    repair: Repair
    rollover: Rollover | None = None
    holds: list[Hold] = Field(default_factory=list)

    _path: Path = PrivateAttr(default=Path())

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name in self.source_names:
            if self.source_names.count(name) > 1:
                raise ValueError(f"two sources are named {name}")
        holds = ["replica_lag", "active_backends", *(hold.name for hold in self.holds)]
        for name in holds:
            if holds.count(name) > 1:
                raise ValueError(f"another hold is already named {name}")
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def source_names(self) -> list[str]:
        return [source.name for source in self.sources]

    def source(self, name: str) -> Source:
        return self.sources[self.source_names.index(name)]


SECTIONS: dict[str, type[Section]] = {
    "owners": Owners,
    "sources": Source,
    "repair": Repair,
    "rollover": Rollover,
    "holds": Hold,
    "takeover": Takeover,
}


def suggestion(name: str, known: list[str]) -> str:
    nearest = get_close_matches(name.lower(), known, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
