"""Startup parameters, each pinned to one reviewed migration."""

import hashlib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field, PlainValidator

from scanner.errors import ScannerError
from scanner.profile.values import Section
from scanner.rollout import git
from scanner.rollout.documents import Sha256, read_document
from scanner.rollout.values import Release

DEFAULT = Path(__file__).with_name("presets.toml")
_CUSTOM_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", re.ASCII)
# In startup options a space begins another option, and a backslash escapes.
_SAFE_VALUE = re.compile(r"[\w.,:-]+", re.ASCII)


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML reads an unquoted dotted key as nested tables."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _parameters(table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise ValueError('must be a table, such as { "app.name" = "on" }')
    parameters: dict[str, str] = {}
    for name, value in _flattened(table):
        if not _CUSTOM_NAME.fullmatch(name):
            raise ValueError(
                "only custom settings with a dotted name, such as app.name, may be set"
            )
        if not isinstance(value, str):
            raise ValueError(f'{name} must be a string in quotes, such as "on"')
        if not _SAFE_VALUE.fullmatch(value):
            raise ValueError(f"{name} must be one or more letters, digits or _ . , : -")
        if name.lower() in parameters:
            raise ValueError(f"{name} is set twice")
        parameters[name.lower()] = value
    return parameters


class _Preset(Section):
    name: str = Field(pattern=r"^[0-9]+_[^/\n]*\.sql$")
    sha256: Sha256
    parameters: Annotated[dict[str, str], PlainValidator(_parameters)] = Field(default={})


class _Presets(Section):
    presets: list[_Preset] = Field(default=[])


def load_presets(path: Path | None, release: Release) -> dict[str, dict[str, str]]:
    """The parameters of each added file that has any, in the release's order."""
    document = read_document(path or DEFAULT, "the presets file", tomllib.loads, _Presets)
    if path:
        _check_tracked(path, release)
    presets: dict[str, _Preset] = {}
    for preset in document.presets:
        if presets.setdefault(preset.name, preset) is not preset:
            raise ScannerError(f"the presets file names {preset.name!r} twice")
    pinned = [presets[name] for name in release.added if name in presets]
    for preset in pinned:
        if hashlib.sha256(release.files[preset.name]).hexdigest() != preset.sha256:
            raise ScannerError(f"{preset.name!r} has another SHA-256 than its preset pins")
    return {preset.name: preset.parameters for preset in pinned if preset.parameters}


def _check_tracked(path: Path, release: Release) -> None:
    file = path.resolve()
    top = Path((git.attempt(release.root, "rev-parse", "--show-toplevel") or "").rstrip("\n"))
    if not file.is_relative_to(top):
        raise ScannerError("the presets file is outside the repository: commit it with the release")
    name = file.relative_to(top).as_posix()
    blob = git.tree(top, release.head, name).get(name)
    if blob is None:
        raise ScannerError("the presets file is not tracked at headSha: commit it with the release")
    if not blob.holds_but_for_line_ends(file.read_bytes()):
        raise ScannerError("the presets file has changed since headSha")
