"""Reading the JSON and TOML files that describe a rollout."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from scanner.errors import ScannerError
from scanner.profile.values import read_text

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
_Model = TypeVar("_Model", bound=BaseModel)


def read_document(
    path: Path, title: str, parse: Callable[[str], object], model: type[_Model]
) -> _Model:
    """A message names the field at fault and never its value."""
    try:
        text = read_text(path)
    except ValueError as error:
        raise ScannerError(f"{title} {error}") from None
    try:
        return model.model_validate(parse(text))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        if first["type"] == "model_type":
            raise ScannerError(f"{title}: {field or 'the file'} must hold named fields") from None
        reason = first["msg"].removeprefix("Value error, ")
        raise ScannerError(f"{title}: {field}: {reason}") from None
    except ValueError as error:
        raise ScannerError(f"{title} is malformed: {error}") from None
    except RecursionError:
        raise ScannerError(f"{title} is nested too deeply") from None
