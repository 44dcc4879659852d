"""Reading a whole plan and checking each line, before anything is done with it."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from pydantic import ValidationError

from scanner.db.scratch import Shelves
from scanner.errors import ScannerError
from scanner.plan.groups import LONGEST_GROUP
from scanner.plan_file.lines import FORMAT, LONGEST_LINE, Changes, Header, Row, key_json
from scanner.profile.schemas import state_name
from scanner.store.journal import Values
from scanner.wording import key_words, printable

_NOT_UTF8 = (
    "it is not UTF-8 text. If it was saved as UTF-16, as by PowerShell's `>`, save it as UTF-8"
)


class BadPlan(ScannerError):
    def __init__(self, path: Path, problem: str, line: int | None = None) -> None:
        super().__init__(printable(f"{path}{f', line {line}' if line else ''}: {problem}"))


@dataclass(eq=False)
class Part:
    """A plan's rows for one entry, in one tenant. They are kept on disk."""

    profile: str
    schema: str | None
    source: str
    shelves: Shelves
    shelf: int
    rows: int = 0
    # Each kind of row and each set of key columns that it has, with the first line that does.
    kinds: dict[str, int] = field(default_factory=dict)
    key_columns: dict[frozenset[str], int] = field(default_factory=dict)
    group_columns: dict[frozenset[str], int] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{state_name(self.profile, self.schema)}/{self.source}"

    def changes(self) -> Iterator[Changes]:
        """Those of one row at a time, or of one group. A group that lacks a line is left out."""
        for bundle, items in groupby(self.shelves.values(self.shelf), key=itemgetter(0)):
            if not bundle:
                yield from ([change] for _, change in items)
                continue
            changes = [change for _, change in islice(items, LONGEST_GROUP + 1)]
            if len(changes) == json.loads(bundle)[1]:
                yield changes

    @cached_property
    def whole_rows(self) -> int:
        """Less those of the groups that lack a line."""
        return sum(map(len, self.changes())) if any(self.group_columns) else self.rows

    def has(self, key: Values) -> bool:
        return self.shelves.get(self.shelf, key_json(key)) is not None


@dataclass(frozen=True)
class Plan:
    path: Path
    header: Header
    parts: list[Part]


@contextmanager
def read_plan(path: Path) -> Iterator[Plan]:
    """The order of the lines does not matter, nor do blank or repeated ones."""
    with closing(Shelves()) as shelves:
        header = None
        parts: dict[tuple[str, str | None, str], Part] = {}
        for number, text in lines_of(path):
            line = _parsed(path, number, text, known=bool(header or parts))
            if isinstance(line, Row):
                name = line.profile, line.tenant, line.source
                if name not in parts:
                    parts[name] = Part(*name, shelves, len(parts))
                _add(path, number, line, parts[name])
            elif header in (None, line):
                header = line
            else:
                raise BadPlan(path, "it is another plan's header: keep each in its file", number)
        if not header:
            raise BadPlan(path, "it has no header, so is not a plan: make one with `scanner plan`")
        yield Plan(path, header, list(parts.values()))


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8") as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 2), ""), 1):
                if len(line.removesuffix("\n")) > LONGEST_LINE:
                    problem = f"it has over {LONGEST_LINE:,} characters, which no plan's line has"
                    raise BadPlan(path, problem, number)
                # A byte order mark stays with its line when lines are sorted or files joined.
                if text := line.lstrip("\ufeff").strip():
                    yield number, text
    except UnicodeDecodeError:
        raise BadPlan(path, _NOT_UTF8) from None
    except OSError as error:
        raise BadPlan(path, f"cannot read it: {error.strerror}") from None


def _parsed(path: Path, number: int, text: str, *, known: bool) -> Header | Row:
    """`known` says that an earlier line has shown the file to be a plan."""
    try:
        return Row.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
    what = "it is not a line of a plan" if known else "this file is not a plan"
    if "\0" in text:
        raise BadPlan(path, _NOT_UTF8)
    if fault["type"] == "json_invalid":
        if text.startswith('{"'):
            raise BadPlan(path, "it is cut short or damaged, and is not whole JSON", number)
        raise BadPlan(path, f"{what}: each line of one is a JSON object", number)
    fields = json.loads(text, parse_int=float)
    if isinstance(fields, dict) and "scanner_plan" in fields:
        if fields["scanner_plan"] != FORMAT:
            raise BadPlan(path, "this release cannot read that format of plan: upgrade", number)
        try:
            return Header.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
    reason = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].lower()]))
    raise BadPlan(path, f"{what} ({reason})", number)


def _add(path: Path, number: int, row: Row, part: Part) -> None:
    change = row.change()
    earlier = part.shelves.add(part.shelf, key_json(row.key), change, row.bundle())
    if earlier is None:
        part.rows += 1
        part.kinds.setdefault(row.kind, number)
        # Two sets are enough to tell that one is wrong.
        if len(part.key_columns) < 2:
            part.key_columns.setdefault(frozenset(row.key), number)
        if len(part.group_columns) < 2:
            part.group_columns.setdefault(frozenset(row.group or ()), number)
    elif earlier != change:
        problem = f"an earlier line has other values for {key_words(row.key)}: keep one of them"
        raise BadPlan(path, problem, number)
