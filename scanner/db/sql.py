"""Named SQL from `sql/queries/`, with `:parameters` for values and `{slots}` for fragments.

Values always travel as bound parameters. Slots take only quoted names, the engine's own SQL and
a profile's SQL. A plain string put into a slot is never searched for parameters or slots.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from scanner.resources import SQL_DIR

_MARKER = re.compile(r"(?<![:\w]):([a-z_]+)|\{([a-z_]+)\}")


@dataclass(frozen=True)
class _Parameter:
    name: str
    bound: object = field(default=None, compare=False)
    binding: object = None  # tells it from a parameter of the same name in another fragment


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
    def concat(cls, *fragments: "Sql | str | _Parameter | _Slot") -> "Sql":
        """Neighbouring plain strings are merged, since every page goes through all the parts."""
        parts: list[str | _Parameter | _Slot] = []
        for fragment in fragments:
            for part in fragment.parts if isinstance(fragment, Sql) else (fragment,):
                if type(part) is str and parts and type(last := parts[-1]) is str:
                    parts[-1] = last + part
                else:
                    parts.append(part)
        return cls(tuple(parts))

    @classmethod
    def join(cls, separator: str, fragments: Iterable["Sql | str"]) -> "Sql":
        return cls.concat(*[part for f in fragments for part in (separator, f)][1:])

    def format(self, **fragments: "Sql | str") -> "Sql":
        """Fill the slots that are named, and leave the others for later."""
        parts = (fragments.get(p.name, p) if isinstance(p, _Slot) else p for p in self.parts)
        return Sql.concat(*parts)

    def inline(self, **expressions: str) -> "Sql":
        """Put SQL expressions in place of the parameters that are named."""
        return self._replacing({_Parameter(name): text for name, text in expressions.items()})

    def bind(self, **values: object) -> "Sql":
        """Give parameters their values now, so that this can become part of another statement."""
        binding = object()
        return self._replacing(
            {_Parameter(name): _Parameter(name, value, binding) for name, value in values.items()}
        )

    def _replacing(self, new: Mapping[object, str | _Parameter]) -> "Sql":
        return Sql(tuple(p if isinstance(p, str) else new.get(p, p) for p in self.parts))

    def render(self, values: Mapping[str, object]) -> tuple[str, list[object]]:
        """The statement with numbered parameters, and their values in order."""
        texts, parameters = self._numbered
        return "".join(texts), [p.bound if p.binding else values[p.name] for p in parameters]

    @cached_property
    def _numbered(self) -> tuple[list[str], list[_Parameter]]:
        numbers: dict[_Parameter, int] = {}
        texts = []
        for part in self.parts:
            if isinstance(part, _Slot):
                raise KeyError(f"the slot {part.name} was not filled")
            if isinstance(part, _Parameter):
                part = f"${numbers.setdefault(part, len(numbers) + 1)}"
            texts.append(part)
        return texts, list(numbers)

    def part_at(self, offset: int) -> tuple[str, int] | None:
        """The string that holds this offset of the rendered statement, and the offset within it."""
        for text in self._numbered[0]:
            if offset < len(text):
                return text, offset
            offset -= len(text)
        return None

    def __str__(self) -> str:
        return self.render({})[0]


def queries(file: str, folder: Path = SQL_DIR / "queries") -> dict[str, Sql]:
    """The statements of one file, by the names in their `-- name:` lines."""
    text = (folder / f"{file}.sql").read_text(encoding="utf-8")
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


def do_block(body: Sql | str) -> str:
    return "do " + literal(f"\n{body}\n")
