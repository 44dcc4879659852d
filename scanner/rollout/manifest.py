"""Checks a release manifest against git and the work tree."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from scanner.errors import ScannerError
from scanner.profile.values import Section
from scanner.rollout import git
from scanner.rollout.documents import Sha256, read_document
from scanner.rollout.values import MIGRATIONS, Release

_Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{40}$", to_lower=True)]
_NAME = re.compile(r"[0-9]+_[^/\n]*\.sql")
_NOTE = re.compile(r"\.gitkeep|\.keep|\.gitignore|\.gitattributes|[^/]*\.md")
# The CLI skips a first file named <timestamp>_init.sql that is dated before this.
_OLDEST_INIT = "20211209000000"
_CLI_STATE = ("supabase/.temp/", "supabase/.branches/")
_CRLF = "check it out again with '*.sql -text' in .gitattributes"


class _Migration(Section):
    name: str = Field(pattern=r"^[^/\x00-\x1f]+$")
    sha256: Sha256


class _Manifest(Section):
    version: Literal[1]
    base: _Commit = Field(alias="baseSha")
    head: _Commit = Field(alias="headSha")
    migrations: list[_Migration]


def load_release(manifest: Path, start: Path) -> Release:
    """`start` is the folder that holds supabase/, which may be below the repository's top."""
    stated = read_document(manifest, "the manifest", json.loads, _Manifest)
    root = start.resolve()
    _check_commits(root, stated)
    for folder in ("supabase", MIGRATIONS):
        if (root / folder).is_symlink():
            raise ScannerError(f"{folder} is a symbolic link: it must be a real folder")
    if not (root / MIGRATIONS).is_dir():
        raise ScannerError(f"no {MIGRATIONS} here: run this in the folder that holds supabase/")
    old, new = _committed(root, stated.base), _committed(root, stated.head)
    added = [name for name in new if name not in old]
    # An older file that the CLI skips has never been applied, and may not be renamed now.
    history = [name for name in new if not _is_skipped(name, first=name == min(new))]
    _check_history(old, new, history)
    _check_order(history, added)
    _check_list([migration.name for migration in stated.migrations], added)
    files = {name: _read(root, name, new[name], is_added=name in added) for name in history}
    for migration in stated.migrations:
        _check_hash(migration, files[migration.name])
    _check_work_tree(root)
    return Release(root=root, head=stated.head, added=added, files=files)


def _check_commits(root: Path, stated: _Manifest) -> None:
    if git.attempt(root, "rev-parse", "--is-inside-work-tree") != "true\n":
        raise ScannerError("this folder is not in a git repository, or git does not trust it")
    head = (git.attempt(root, "rev-parse", "--verify", "HEAD") or "unborn").strip()
    if head != stated.head:
        raise ScannerError(f"HEAD is {head}, not the manifest's headSha {stated.head}")
    if git.attempt(root, "cat-file", "-t", stated.base) != "commit\n":
        raise ScannerError("baseSha is not a commit here: in a shallow clone, fetch the history")
    if git.attempt(root, "merge-base", "--is-ancestor", stated.base, head) is None:
        raise ScannerError("baseSha is not an ancestor of headSha")


def _committed(root: Path, commit: str) -> dict[str, git.Blob]:
    blobs = git.tree(root, commit, f"{MIGRATIONS}/")
    named = {path.removeprefix(f"{MIGRATIONS}/"): blobs[path] for path in sorted(blobs)}
    return {name: blob for name, blob in named.items() if not _NOTE.fullmatch(name)}


def _is_skipped(name: str, *, first: bool) -> bool:
    init = re.search(r"([0-9]{14})_init\.sql", name)
    return not _NAME.fullmatch(name) or bool(first and init and init[1] < _OLDEST_INIT)


def _check_history(old: dict[str, git.Blob], new: dict[str, git.Blob], history: list[str]) -> None:
    moved = {blob.id: name for name, blob in new.items() if name not in old}
    for name, blob in old.items():
        if name not in new:
            fate = f"renamed to {moved[blob.id]!r}" if blob.id in moved else "deleted"
            raise ScannerError(f"the older migration {name!r} was {fate}")
        if new[name].id != blob.id:
            raise ScannerError(f"the older migration {name!r} was edited: add a new one instead")
    for name in new:
        if name not in old and name not in history:
            raise ScannerError(
                f"the Supabase CLI would skip {name!r}: name it <timestamp>_<name>.sql, "
                f"with a current timestamp, directly in {MIGRATIONS}"
            )


def _check_order(history: list[str], added: list[str]) -> None:
    versions: dict[str, str] = {}
    for name in history:
        other = versions.setdefault(name.partition("_")[0], name)
        if other != name:
            raise ScannerError(f"{other!r} and {name!r} have the same version")
    last = max(set(history) - set(added), default="")
    if added and added[0] < last:
        raise ScannerError(f"the new {added[0]!r} sorts before the older {last!r}: date it later")


def _check_list(listed: list[str], added: list[str]) -> None:
    for name in listed:
        if name not in added:
            raise ScannerError(f"the manifest lists {name!r}, which the release does not add")
        if listed.count(name) > 1:
            raise ScannerError(f"the manifest lists {name!r} twice")
    for name in added:
        if name not in listed:
            raise ScannerError(f"the release adds {name!r}, which the manifest does not list")
    if listed != added:
        raise ScannerError("the manifest's migrations are out of order: sort them by name")


def _read(root: Path, name: str, blob: git.Blob, *, is_added: bool) -> bytes:
    """Compares the bytes themselves, because git status can be told to overlook a file."""
    path = root / MIGRATIONS / name
    if path.is_symlink() or not blob.is_plain_file:
        raise ScannerError(f"{name!r} is a link: a migration must be a plain file")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ScannerError(f"{name!r} cannot be read: {error.strerror}") from None
    if not blob.holds_but_for_line_ends(data):
        raise ScannerError(f"{name!r} in the work tree differs from HEAD")
    if is_added and not blob.holds(data):
        raise ScannerError(f"CRLF line ends in this checkout change the hash of {name!r}: {_CRLF}")
    return data


def _check_hash(migration: _Migration, data: bytes) -> None:
    if hashlib.sha256(data).hexdigest() == migration.sha256:
        return
    problem = f"the SHA-256 of {migration.name!r} differs from the manifest's"
    unix = data.replace(b"\r\n", b"\n")
    for variant in (unix, unix.replace(b"\n", b"\r\n")):
        if hashlib.sha256(variant).hexdigest() == migration.sha256:
            problem += " only by CRLF line ends: hash the file as it is committed"
            break
    raise ScannerError(problem)


def _check_work_tree(root: Path) -> None:
    # The CLI applies what is in the folder, whether or not git ignores it.
    if stray := git.records(root, "ls-files", "--others", "-z", "--", MIGRATIONS):
        raise ScannerError(f"{stray[0]!r} is untracked or ignored: move it out of that folder")
    changed = git.records(root, "status", "--porcelain", "--untracked-files=no", "-z")
    if changed:
        raise ScannerError(f"the work tree differs from HEAD: {changed[0][3:]!r} has changed")
    for path in git.records(root, "ls-files", "--others", "--exclude-standard", "-z", "supabase"):
        if not path.startswith(_CLI_STATE):
            raise ScannerError(f"the work tree differs from HEAD: {path!r} is untracked")
