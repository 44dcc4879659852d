"""The kinds of value in a profile: names, SQL, and files of SQL."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationInfo,
)

from scanner.days import find_zone, unknown_zone
from scanner.profile.hook import Hook

_LARGEST_FILE = 1024 * 1024
_IDENTIFIER = r'\s*(?:"(?:[^"\0]|"")+"|[^\W\d][\w$]*)\s*'


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def read_text(path: Path) -> str:
    """Raises ValueError, with a message that follows the file's name."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise ValueError("is larger than 1 MiB")
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text: save it as UTF-8") from None


def _file_of(value: object) -> str | None:
    if isinstance(value, dict) and set(value) == {"file"} and isinstance(value["file"], str):
        return value["file"].replace("\\", "/")
    return None


def _path_of(value: object, info: ValidationInfo) -> Path | None:
    file = _file_of(value)
    return Path((info.context or {}).get("folder", ""), file) if file else None


def _sql_text(value: object, info: ValidationInfo) -> str:
    if path := _path_of(value, info):
        try:
            value = read_text(path)
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None
    if not isinstance(value, str):
        raise ValueError('must be SQL in a string, or { file = "name.sql" }')
    if "\0" in value:
        raise ValueError("has a NUL character in it: save it as UTF-8")
    return value


def _hook(value: object, info: ValidationInfo) -> Hook:
    text = _sql_text(value, info)
    try:
        return replace(Hook.parse(text), file=_path_of(value, info))
    except ValueError as error:
        raise ValueError(f"{_file_of(value) or 'the SQL'} {error}") from None


def _condition(value: object, info: ValidationInfo) -> Hook:
    return replace(Hook.parse_condition(_sql_text(value, info)), file=_path_of(value, info))


def _select(value: object, info: ValidationInfo) -> Hook:
    return _only_reading(_hook(value, info))


def _formula(value: object, info: ValidationInfo) -> Hook:
    """An expression, or a SELECT of one value."""
    return _only_reading(_condition(str(value) if isinstance(value, int | float) else value, info))


def _only_reading(hook: Hook) -> Hook:
    if hook.writes():
        raise ValueError("must only read: say what the value should be, and the scanner writes it")
    return hook


def require_rows(hook: Hook) -> Hook:
    if not hook.returns_rows:
        raise ValueError("must return rows: make it a SELECT, or add RETURNING")
    return hook


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,62}", value):
        raise ValueError("must be 1 to 63 letters, digits, dots, dashes or underscores")
    return value


def _table(value: str) -> str:
    if not re.fullmatch(rf"{_IDENTIFIER}(?:\.{_IDENTIFIER})?", value):
        raise ValueError('is not a table name; write it as in SQL, such as app."Order Items"')
    return value.strip()


def _time_zone(value: object) -> str:
    if zone := find_zone(str(value)):
        return zone.key
    problem = unknown_zone(str(value))
    if re.search(r"[+-] ?\d", str(value)):
        problem += ". Offsets are refused, since PostgreSQL takes UTC+3 for three hours behind UTC"
    raise ValueError(problem)


def column_name(value: str) -> str:
    """The name as the catalog has it: unquoted, or folded the way PostgreSQL folds it."""
    if not re.fullmatch(_IDENTIFIER, value):
        raise ValueError("is not one column name; write it as in SQL, such as '\"Order Id\"'")
    value = value.strip()
    if value.startswith('"'):
        return value[1:-1].replace('""', '"')
    return re.sub("[A-Z]", lambda letter: letter[0].lower(), value)


Listed = BeforeValidator(_listed)
Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[list[Name], Listed]
TableName = Annotated[str, AfterValidator(_table)]
ColumnName = Annotated[str, AfterValidator(column_name)]
TimeZone = Annotated[str, PlainValidator(_time_zone)]
Script = Annotated[str, PlainValidator(_sql_text)]
Statement = Annotated[Hook, PlainValidator(_hook)]
Query = Annotated[Statement, AfterValidator(require_rows)]
Condition = Annotated[Hook, PlainValidator(_condition)]
Select = Annotated[Hook, PlainValidator(_select)]
Formula = Annotated[Hook, PlainValidator(_formula)]
