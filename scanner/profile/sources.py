"""A profile's `[[sources]]`, which bring a check, and `[[derived]]`, which declare values."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from scanner.durations import Seconds, parse_duration
from scanner.profile.values import (
    ColumnName,
    Condition,
    Formula,
    Listed,
    Name,
    Names,
    Query,
    Section,
    Select,
    TableName,
    TimeZone,
    column_name,
)

FIRST_WAIT, LONGEST_WAIT = 2.0, 600.0  # seconds, for a careful source with no `settle`
_SHARE = 25  # percent, by default
CAREFUL_FEW = 10  # findings, up to which a careful fuse takes no share into account
_PARTS = re.compile(r'"(?:[^"]|"")+"|[^."\s]+')  # of a table's name
_FEW = 100  # findings, up to which a share says nothing
# The check runs without these, or the engine depends on its own values for them.
_RESERVED = re.compile(
    r"search_path|role|session_authorization|datestyle|intervalstyle|extra_float_digits"
    r"|bytea_output|row_security|scanner\.(repairing|writer)|transaction_\w+|\w+_timeout"
)


@dataclass(frozen=True)
class Fuse:
    """With neither a number nor a share, it is off."""

    number: int | None = None
    percent: float | None = None

    @classmethod
    def parse(cls, value: object) -> "Fuse":
        text = str(value).strip().lower()
        if text in ("off", "false"):
            return cls()
        if re.fullmatch(r"[0-9]{1,18}", text):
            return cls(number=int(text))
        if (share := re.fullmatch(r"([0-9]+\.?[0-9]*) ?%", text)) and float(share[1]) <= 100:
            return cls(percent=float(share[1]))
        raise ValueError('must be a whole number, a share such as "25%", or "off"')

    @property
    def share(self) -> float:
        """In percent. Under `careful`, the default holds beside a number too."""
        return _SHARE if self.percent is None else self.percent

    def most_among(self, rows: int) -> int:
        """The most findings in this many rows that a careful fuse lets through."""
        return max(CAREFUL_FEW, int(rows * self.share / 100))

    def blown(self, findings: int, examined: int) -> str | None:
        """The reason, if a sweep that has got this far must stop."""
        if self.number is not None and findings > self.number:
            return f"fuse: over max_findings ({self.number:,}) in one sweep; is the check right?"
        if self.percent is not None and findings > max(_FEW, examined * self.percent / 100):
            return (
                f"fuse: {findings:,} findings in {examined:,} rows is over max_findings "
                f"({self.percent:g}%); is the check right? If `scanner audit` shows that it is, "
                "resume the source; if not, `scanner undo` takes any writes back"
            )
        return None


def _tolerance(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e300:
        return value
    try:
        return parse_duration(value)
    except ValueError:
        raise ValueError('must be a number from 0 up, or a duration such as "1s"') from None


def _settings(value: object, prefix: str = "") -> dict[str, str]:
    """TOML reads `app.flag = "on"` as a table within a table."""
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { "app.skip_audit" = "on" }')
    flat: dict[str, str] = {}
    for key, item in value.items():
        name = f"{prefix}{key}".lower()
        if isinstance(item, dict):
            flat |= _settings(item, f"{name}.")
        elif name == "timezone":
            raise ValueError("may not set timezone: give the entry a `time_zone`")
        elif _RESERVED.fullmatch(name):
            raise ValueError(f"may not set {name}: set it for the scanner's role, or remove it")
        else:
            flat[name] = ("on" if item else "off") if isinstance(item, bool) else str(item)
    return flat


class WorkedOut(dict[str, list[str]]):
    """`watch = true`: it names no table, and yet the source is watched."""

    def __bool__(self) -> bool:
        return True


def _watch(value: object, as_a_map: ValidatorFunctionWrapHandler) -> object:
    if value is True or isinstance(value, WorkedOut):
        return WorkedOut()
    return {} if value is False else as_a_map(_dotted(value))


def _dotted(value: object) -> object:
    """TOML reads `app.posts = "member_id"` as a table within a table."""
    if not isinstance(value, dict):
        raise ValueError(
            'must name tables and their columns, such as { posts = "member_id" }, '
            "or be true, with no quotes"
        )
    flat = {name: item for name, item in value.items() if not isinstance(item, dict)}
    nested = ((schema, item) for schema, item in value.items() if isinstance(item, dict))
    return flat | {f"{schema}.{name}": its for schema, item in nested for name, its in item.items()}


Columns = Annotated[list[ColumnName], Listed, Field(min_length=1)]
AnyCase = BeforeValidator(lambda value: str(value).strip().lower())


class Keyed(Section):
    table: TableName
    key: Columns | None = None


class Source(Keyed):
    """What both kinds have: each is walked in pages, with a cursor, a fuse and a pause."""

    name: Name
    renamed_from: Names = Field(default_factory=list)
    where: Condition | None = None
    every: Seconds = 300
    max_findings: Annotated[Fuse, PlainValidator(Fuse.parse)] | None = None
    settle: Seconds = 0
    careful: bool = False  # the profile's, unless it says otherwise
    time_zone: TimeZone | None = None  # likewise
    owner: ColumnName | None = None
    watch: Annotated[dict[TableName, Columns], WrapValidator(_watch)] = Field(default_factory=dict)
    causes: bool = False

    @model_validator(mode="after")
    def _causes_are_watched(self) -> Self:
        if self.causes and not self.watch:
            raise ValueError("`causes` come from the triggers of `watch`: add that, or remove it")
        return self

    @property
    def works_out_its_map(self) -> bool:
        return isinstance(self.watch, WorkedOut)

    @property
    def bare_table(self) -> str:
        """Its table's name as the catalog has it, without the schema."""
        return column_name(_PARTS.findall(self.table)[-1])

    @property
    def names(self) -> list[str]:
        """Its own, and those that it had before."""
        return [self.name, *self.renamed_from]

    @property
    def label(self) -> str:
        return f"sources.{self.name}"

    @property
    def wait(self) -> float:
        """The seconds for which a finding settles, until a longer wait has been learned."""
        return self.settle or (FIRST_WAIT if self.careful else 0)

    @property
    def learns(self) -> bool:
        """Whether its wait is learned."""
        return self.careful and not self.settle

    @property
    def fuse(self) -> Fuse:
        return self.max_findings or Fuse()


class HandWritten(Source):
    check: Query
    action: Annotated[Literal["request", "report"], AnyCase] | None = None


class Derived(Source):
    name: Name = ""
    columns: dict[str, Formula] = Field(default_factory=dict)
    query: Select | None = None
    together: Columns | None = None
    missing: Annotated[Literal["insert", "report", "ignore"], AnyCase] = "report"
    extra: Annotated[Literal["delete", "report", "ignore"], AnyCase] = "report"
    otherwise: dict[str, Formula] = Field(default_factory=dict)
    walk: TableName | None = None
    tolerance: dict[str, Annotated[float, PlainValidator(_tolerance)]] = Field(default_factory=dict)
    same: dict[str, Formula] = Field(default_factory=dict)
    guard: dict[str, Formula] = Field(default_factory=dict)
    action: Annotated[Literal["write", "report", "request"], AnyCase] = "write"
    also: dict[str, Formula] = Field(default_factory=dict)
    settings: Annotated[dict[str, str], PlainValidator(_settings)] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_table(cls, entry: object) -> object:
        return {"name": entry_name(entry), **entry} if isinstance(entry, dict) else entry

    @field_validator("columns", "otherwise", "tolerance", "same", "guard", "also", mode="before")
    @classmethod
    def _by_column(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, dict):
            example = f'{info.field_name}.post_count = "..."'
            raise ValueError(f"takes a column after a dot, as in {example}")
        return value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.columns and self.query:
            raise ValueError("has both `columns` and `query`: keep one, or make two entries")
        if not (self.columns or self.query):
            raise ValueError('needs a formula: add columns.NAME = "...", or query = "select ..."')
        for key in ("missing", "extra", "otherwise", "walk"):
            if self.columns and key in self.model_fields_set:
                raise ValueError(f"`{key}` goes with `query`, and not with `columns`: remove it")
        if self.otherwise and "extra" in self.model_fields_set:
            raise ValueError("`otherwise` takes the place of `extra`: remove one of them")
        return self

    @property
    def label(self) -> str:
        return f"derived.{self.name}"

    @property
    def fuse(self) -> Fuse:
        return self.max_findings or Fuse(percent=_SHARE if self.action == "write" else None)

    def treatment(self, kind: str) -> str:
        """What is done about a `wrong`, `missing` or `extra` row: write, request or report."""
        if kind == "wrong" or getattr(self, kind) != "report":
            return self.action
        # The application's repair mends such rows too, unless the entry says only to report them.
        unsaid = kind not in self.model_fields_set
        return "request" if self.action == "request" and unsaid else "report"


def entry_name(entry: dict[str, object]) -> str:
    """The name that a `[[derived]]` table gives itself, or else its table's without the schema."""
    if isinstance(name := entry.get("name"), str):
        return name
    table = _PARTS.findall(str(entry.get("table", ""))) or [""]
    plain = table[-1] if table[-1].startswith('"') else table[-1].lower()
    return re.sub(r"\W+", "_", plain.strip('"'))[:63] or "derived"
