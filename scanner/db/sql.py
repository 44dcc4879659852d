"""Named SQL from `sql/queries/`, with `:parameters` for values and `{slots}` for fragments.

Values always travel as bound parameters. Slots take only quoted names, the engine's own SQL and
a profile's SQL. A plain string put into a slot is never searched for parameters or slots.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from scanner.resources import SQL_DIR

_MARKER = re.compile(r"(?<![:\w]):([a-z_]+)|\{([a-z_]+)\}")


@dataclass(frozen=True)
class _Parameter:
    name: str


@dataclass(frozen=True)
class _Slot:
    name: str


@dataclass(frozen=True, eq=False)
class Sql:
    parts: tuple[str | _Parameter | _Slot, ...]

    @classmethod
    def of(cls, template: str) -> "Sql":
        parts: list[str | _Parameter | _Slot] = []
        end = 0
        for marker in _MARKER.finditer(template):
            parts.append(template[end : marker.start()])
            parts.append(_Parameter(marker[1]) if marker[1] else _Slot(marker[2]))
            end = marker.end()
        return cls((*parts, template[end:]))

    @classmethod
    def concat(cls, *fragments: "Sql | str") -> "Sql":
        return cls(tuple(p for f in fragments for p in (f.parts if isinstance(f, Sql) else [f])))

    @classmethod
    def join(cls, separator: str, fragments: Iterable["Sql | str"]) -> "Sql":
        return cls.concat(*[part for f in fragments for part in (separator, f)][1:])

    def format(self, **fragments: "Sql | str") -> "Sql":
        """Fill the slots that are named, and leave the others for later."""
        return Sql.concat(
            *(
                fragments[p.name] if isinstance(p, _Slot) and p.name in fragments else Sql((p,))
                for p in self.parts
            )
        )

    def inline(self, **expressions: str) -> "Sql":
        """Put SQL expressions in place of the parameters that are named."""
        return Sql(
            tuple(
                expressions.get(p.name, p) if isinstance(p, _Parameter) else p for p in self.parts
            )
        )

    def render(self, values: Mapping[str, object]) -> tuple[str, list[object]]:
        """The statement with numbered parameters, and their values in order."""
        text, names = self._numbered
        return text, [values[name] for name in names]

    @cached_property
    def _numbered(self) -> tuple[str, list[str]]:
        numbers: dict[str, int] = {}
        text = []
        for part in self.parts:
            if isinstance(part, _Slot):
                raise KeyError(f"the slot {part.name} was not filled")
            if isinstance(part, _Parameter):
                part = f"${numbers.setdefault(part.name, len(numbers) + 1)}"
            text.append(part)
        return "".join(text), list(numbers)

    def part_at(self, offset: int) -> tuple[str, int] | None:
        """The string that holds this offset of the rendered statement, and the offset within it."""
        numbers: dict[str, int] = {}
        for part in self.parts:
            if not isinstance(part, str):
                part = f"${numbers.setdefault(part.name, len(numbers) + 1)}"
            if offset < len(part):
                return part, offset
            offset -= len(part)
        return None

    def __str__(self) -> str:
        return self.render({})[0]


def queries(file: str) -> dict[str, Sql]:
    """The statements of one file, by the names in their `-- name:` lines."""
    text = (SQL_DIR / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *pieces = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return {
        name: Sql.of(re.sub(r"(?m)^ *--.*\n", "", body).strip("\n"))
        for name, body in zip(pieces[::2], pieces[1::2], strict=True)
    }


def literal(text: str) -> str:
    """A string constant, for the install script, which can have no parameters."""
    if not re.search(r"['\\]", text):
        return f"'{text}'"
    tag = "$sql$"
    while tag[:-1] in text:
        tag = f"{tag[:-1]}_$"
    return f"{tag}{text}{tag}"
