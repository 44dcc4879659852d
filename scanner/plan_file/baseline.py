"""The findings that are known already: a plan, or earlier output of `audit --json`.

A finding is known by its row and its columns, and not by its values, which move as the
application goes on counting.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from scanner.db.scratch import Scratch
from scanner.plan_file.reading import BadPlan, lines_of
from scanner.store.journal import Values

_MAKE = "make one with `scanner audit --json` or `scanner plan`"


class Origin(NamedTuple):
    profile: str
    schema: str | None
    source: str


class _Line(BaseModel):
    profile: str
    tenant: str | None = Field(None, alias="schema")
    source: str
    owner: str | None = None
    kind: str = "wrong"
    key: Values | None = None
    expected: Values = {}

    @property
    def subject(self) -> list[object]:
        return [self.kind, self.owner if self.key is None else sorted(self.key.items())]


class _Known(NamedTuple):
    columns: list[str]
    lines: int  # that name it
    seen: int = 0


class Baseline:
    """It is kept on disk."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self.listed: Counter[Origin] = Counter()
        self._seen: Counter[Origin] = Counter()

    def add(self, line: _Line) -> None:
        origin = Origin(line.profile, line.tenant, line.source)
        name = json.dumps([origin, line.subject])
        before = self._get(name) or _Known([], 0)
        self.listed[origin] += not before.lines
        columns = sorted({*before.columns, *line.expected})
        self._scratch.update({name: _Known(columns, before.lines + 1)})

    def has(self, origins: Sequence[Origin], fields: Mapping[str, Any], *, counted: bool) -> bool:
        """`origins` are the source's names, old ones too, and `fields` a finding's line.

        If `counted`, an owner is known only as many times as it has lines.
        """
        line = _Line.model_validate(fields)
        for origin in origins:
            if known := self._get(name := json.dumps([origin, line.subject])):
                self._seen[origin] += not known.seen
                self._scratch.update({name: known._replace(seen=known.seen + 1)})
                same_columns = line.kind != "wrong" or {*line.expected} <= {*known.columns}
                return same_columns and not (counted and known.seen >= known.lines)
        return False

    def unseen(self, origins: Sequence[Origin]) -> int:
        return sum(self.listed[origin] - self._seen[origin] for origin in origins)

    def _get(self, name: str) -> _Known | None:
        fields = self._scratch.get(name)
        return _Known(*fields) if fields else None


@contextmanager
def read_baseline(path: Path) -> Iterator[Baseline]:
    """An empty file is one in which nothing was wrong. A plan's database does not matter."""
    with closing(Scratch()) as scratch:
        baseline = Baseline(scratch)
        for number, text in lines_of(path):
            try:
                baseline.add(_Line.model_validate_json(text))
            except ValidationError as error:
                damaged = error.errors(include_input=False)[0]["type"] == "json_invalid"
                if damaged and text.startswith('{"'):
                    raise BadPlan(path, "it is cut short or damaged", number) from None
                if damaged or '"scanner_plan"' not in text:
                    raise BadPlan(path, f"it is no line of a baseline: {_MAKE}", number) from None
        yield baseline
