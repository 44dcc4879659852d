"""From `SCANNER_PROFILE` to validated profiles, or to a list of all that is wrong with them."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scanner.errors import ProfileError
from scanner.profile.model import SECTIONS, Profile, in_use, suggestion
from scanner.profile.references import reference_name
from scanner.profile.sources import entry_name
from scanner.profile.values import read_text
from scanner.resources import SQL_DIR

_MOST_PROBLEMS = 20
_HEADER = re.compile(r"^[ \t]*\[\[\s*(sources|derived|references|rules)\s*\]\]", re.MULTILINE)
_NAMED = {"derived": entry_name, "references": reference_name, "rules": entry_name}


def load_profiles(location: str) -> list[Profile]:
    """`location` is a built-in name, a TOML file, or a folder of them."""
    profiles: dict[str, Profile] = {}
    problems = []
    for path in _files(location):
        try:
            profile = load_profile(path)
        except ProfileError as error:
            problems.append(str(error))
            continue
        first = profiles.setdefault(profile.name, profile)
        if first is not profile:
            problems.append(f"{path}: name: {first.path} is also named {profile.name}")
    taken = set(profiles)
    for profile in profiles.values():
        for name in profile.renamed_from:
            if name in taken:
                problems.append(f"{profile.path}: renamed_from: {in_use(name, 'profile')}")
            taken.add(name)
    if problems:
        raise ProfileError("\n".join(problems))
    return list(profiles.values())


def load_profile(path: Path) -> Profile:
    try:
        document = tomllib.loads(text := read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ProfileError(f"{path} is not valid TOML: {error}") from None
    except ValueError as error:
        raise ProfileError(f"{path} {error}") from None
    context = {"folder": path.parent, "profile": document.get("name")}
    try:
        profile = Profile.model_validate(document, context=context)
    except ValidationError as error:
        problems = error.errors(include_input=False)[:_MOST_PROBLEMS]
        raise ProfileError(
            "\n".join(f"{path}: {_explain(p, document)}" for p in problems)
        ) from None
    # TOML keeps the two lists apart, and their entries may alternate in the file.
    profile._path, profile._order = path, _HEADER.findall(text)
    return profile


def _files(location: str) -> list[Path]:
    built_in = {path.parent.name: path for path in SQL_DIR.glob("profiles/*/profile.toml")}
    if location.lower() in built_in:
        return [built_in[location.lower()]]
    try:
        path = Path(location).expanduser()
        if not path.exists():
            raise ProfileError(
                f"found no profile at {location}: give a TOML file, a folder of them, "
                f"or a built-in name ({', '.join(sorted(built_in))})"
            )
        if not path.is_dir():
            return [path]
        files = [p for p in path.iterdir() if p.suffix.lower() == ".toml" and p.name[0] != "."]
    except (OSError, RuntimeError) as error:
        raise ProfileError(f"cannot read the profile: {error}") from None
    if not files:
        raise ProfileError(f"the folder {path} holds no .toml file")
    return sorted(files)


def key_of(problem: ErrorDetails) -> str:
    """Where a problem is, as in `sources[2].table`."""
    parts = (f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    return "".join(parts).lstrip(".")


def _explain(problem: ErrorDetails, document: dict[str, Any]) -> str:
    location, key = problem["loc"], key_of(problem)
    for kind, name_of in _NAMED.items():
        if key.startswith(f"{kind}[") and isinstance(entry := document[kind][location[1]], dict):
            key = f"{kind}.{name_of(entry)[:63]}{key.partition(']')[2]}"
    if problem["type"] == "extra_forbidden":
        section = SECTIONS[str(location[0])] if len(location) > 1 else Profile
        known = [field.alias or name for name, field in section.model_fields.items()]
        message = "unknown key" + suggestion(str(location[-1]), known)
    elif problem["type"] == "missing":
        message = "is required"
    elif problem["type"] == "list_type" and key in SECTIONS:
        message = f"write each one under [[{key}]], with double brackets"
    elif problem["type"] == "model_type":
        message = f"must be a section, such as [{location[0]}]"
    else:
        message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
