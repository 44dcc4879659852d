"""What a profile may say. docs/reference/profiles.md describes each key."""

from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, StrictBool, field_validator, model_validator

from scanner.days import find_zone
from scanner.profile.definition import definition_of
from scanner.profile.references import Reference
from scanner.profile.repair import VERIFY_WITHIN, Repair
from scanner.profile.rollover import Rollover
from scanner.profile.rules import Rule
from scanner.profile.schemas import Schemas, Tenancy
from scanner.profile.sources import Derived, Fuse, HandWritten, Keyed, Source
from scanner.profile.values import Listed, Name, Names, Query, Script, Section, TimeZone


class Owners(Keyed):
    @field_validator("key")
    @classmethod
    def _one_column(cls, key: list[str]) -> list[str]:
        if len(key) > 1:
            raise ValueError("must be one column")
        return key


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
    renamed_from: Names = Field(default_factory=list)
    schemas: Tenancy | None = None
    careful: StrictBool = False
    time_zone: TimeZone | None = None
    setup: Script | None = None
    cron_jobs: Annotated[list[str], Listed] = Field(default_factory=list)
    takeover: Takeover = Takeover()
    owners: Owners | None = None
    sources: list[HandWritten] = Field(default_factory=list)
    values: list[Derived] = Field(default_factory=list, alias="derived")
    references: list[Reference] = Field(default_factory=list)
    repair: Repair | None = None
    rules: list[Rule] = Field(default_factory=list)
    rollover: Rollover | None = None
    holds: list[Hold] = Field(default_factory=list)

    _path: Path = PrivateAttr(default=Path())
    _order: list[str] = PrivateAttr(default_factory=list)  # each entry's list, in the file's order

    @model_validator(mode="before")
    @classmethod
    def _handed_down(cls, document: object) -> object:
        """A source takes these keys from the profile, unless it has its own."""
        if not isinstance(document, dict):
            return document
        # A wrong value is not handed down, so that it is refused once and not for each source.
        shared: dict[str, object] = {}
        if document.get("careful") is True:
            shared["careful"] = True
        if zone := find_zone(str(document.get("time_zone"))):
            shared["time_zone"] = zone.key
        for kind in ("sources", "derived", "references", "rules") if shared else ():
            if isinstance(listed := document.get(kind), list):
                own = [shared | each if isinstance(each, dict) else each for each in listed]
                document = document | {kind: own}
        return document

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [source.name for source in (*self.sources, *self.derived, *self.rules)]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two sources are named {name}: give one of them another `name`")
        for source in (*self.sources, *self.derived, *self.rules):
            for name in source.renamed_from:
                if name in names:
                    raise ValueError(f"{source.label}.renamed_from: {in_use(name, 'source')}")
                names.append(name)
        holds = ["replica_lag", "active_backends", *(hold.name for hold in self.holds)]
        for name in holds:
            if holds.count(name) > 1:
                raise ValueError(f"another hold is already named {name}")
        return self

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not (self.owners or self.sources or self.rollover or self.derived or self.rules):
            raise ValueError(
                "it has nothing to check: add a [[derived]] entry, or take the # off one's lines"
            )
        if not self.owners and (self.sources or self.rollover):
            raise ValueError(
                "owners: is required, unless the profile has only [[derived]] entries, "
                "[[references]] and [[rules]]"
            )
        for source in (*self.sources, *self.derived, *self.rules):
            if self.action_of(source) == "request" and not self.repair:
                raise ValueError(f'{source.label}: action = "request" needs a [repair]: add one')
        if self.schemas and self.takeover != Takeover():
            raise ValueError("takeover: cannot go with `schemas`, since it names no tenant")
        if self.rollover and not (self.repair or self.derived):
            raise ValueError(
                "repair: is required with [rollover], which would otherwise do nothing"
            )
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def derived(self) -> list[Derived]:
        """The declared entries. A reference is one too."""
        return [*self.values, *self.references]

    @property
    def names(self) -> list[str]:
        """Its own, and those that it had before."""
        return [self.name, *self.renamed_from]

    @cached_property
    def all_sources(self) -> dict[str, Source]:
        """Every kind by name, in the order of the file."""
        left: dict[str, list[Source]] = {
            "sources": [*self.sources],
            "derived": [*self.values],
            "references": [*self.references],
            "rules": [*self.rules],
        }
        ordered = [left[kind].pop(0) for kind in self._order if left[kind]]
        ordered += [source for rest in left.values() for source in rest]
        return {source.name: source for source in ordered}

    @cached_property
    def definitions(self) -> dict[str, str]:
        """Of each source. A sweep vouches only for the one that it ran."""
        return {name: definition_of(source) for name, source in self.all_sources.items()}

    @property
    def source_names(self) -> list[str]:
        return list(self.all_sources)

    @property
    def watched(self) -> list[Source]:
        return [source for source in self.all_sources.values() if source.watch]

    @property
    def verify_within(self) -> float:
        return self.repair.verify_within if self.repair else VERIFY_WITHIN

    def source(self, name: str) -> Source:
        return self.all_sources[name]

    def action_for(self, source: Source, kind: str, guarded: bool) -> str:
        """As `action_of`, for one finding. A row that fails a guard is only ever reported."""
        return "report" if guarded else self.action_of(source, kind)

    def action_of(self, source: Source, kind: str = "wrong") -> str:
        """What is done about a finding: write, request or report."""
        if isinstance(source, Derived):
            return source.treatment(kind)
        return getattr(source, "action", None) or ("request" if self.repair else "report")

    def careful_fuse(self, source: Source) -> Fuse | None:
        """The fuse that is judged before its first write or request, if it has one."""
        if not source.careful or self.action_of(source) == "report":
            return None
        return None if source.max_findings == Fuse() else source.max_findings or Fuse()

    def may_report(self, source: Source) -> bool:
        """Whether any of its findings would only be reported."""
        if isinstance(source, Derived) and source.guard:
            return True
        kinds = ["wrong"]
        if isinstance(source, Derived) and source.query:
            if source.missing != "ignore":
                kinds.append("missing")
            if source.extra != "ignore" and not source.otherwise:
                kinds.append("extra")
        return any(self.action_of(source, kind) == "report" for kind in kinds)


SECTIONS: dict[str, type[Section]] = {
    "owners": Owners,
    "sources": HandWritten,
    "derived": Derived,
    "references": Reference,
    "repair": Repair,
    "rollover": Rollover,
    "rules": Rule,
    "holds": Hold,
    "takeover": Takeover,
    "schemas": Schemas,
}


def in_use(name: str, kind: str) -> str:
    return f"{name} is the name of a loaded {kind}, or is in another `renamed_from`: remove one"


def suggestion(name: str, known: list[str]) -> str:
    nearest = get_close_matches(name.lower(), known, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
