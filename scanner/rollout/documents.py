"""Reading the JSON and TOML files that describe a rollout."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Annotated, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError
from pydantic_core import ErrorDetails

from scanner.errors import ScannerError
from scanner.profile.loading import key_of
from scanner.profile.values import read_text

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
_Model = TypeVar("_Model", bound=BaseModel)
# Strings are matched too, so that nothing inside one is taken for a comment or a comma.
_STRING = r'("(?:[^"\\]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)\*/")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def parse_jsonc(text: str) -> object:
    """JSON with comments and trailing commas. They become spaces, so errors keep their place."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    return json.loads(text)


def read_document(
    path: Path, title: str, parse: Callable[[str], object], model: type[_Model]
) -> _Model:
    """A message names the field at fault and never its value."""
    try:
        text = read_text(path)
    except ValueError as error:
        raise ScannerError(f"{title} {error}") from None
    try:
        return model.model_validate(parse(text), context={"folder": path.parent})
    except ValidationError as error:
        problems = error.errors(include_input=False)
        raise ScannerError("\n".join(f"{title}: {_explain(p)}" for p in problems)) from None
    except ValueError as error:
        kind = "TOML" if isinstance(error, TOMLDecodeError) else "JSON"
        raise ScannerError(f"{title} is malformed (not valid {kind}): {error}") from None
    except RecursionError:
        raise ScannerError(f"{title} is nested too deeply") from None


def _explain(problem: ErrorDetails) -> str:
    if problem["type"] == "model_type":
        return f"{key_of(problem) or 'the file'} must hold named fields"
    return f"{key_of(problem)}: {problem['msg'].removeprefix('Value error, ')}"
