"""What git has recorded. Nothing here changes the repository."""

import hashlib
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from scanner.errors import ScannerError

_TIMEOUT = 60
# A git hook exports these, and they would point git away from the folder that we read.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}


class Blob(NamedTuple):
    mode: str
    id: str

    @property
    def is_plain_file(self) -> bool:
        return self.mode.startswith("100")

    def holds(self, data: bytes) -> bool:
        content = b"blob %d\0" % len(data) + data
        return hashlib.sha1(content, usedforsecurity=False).hexdigest() == self.id

    def holds_but_for_line_ends(self, data: bytes) -> bool:
        return self.holds(data) or self.holds(data.replace(b"\r\n", b"\n"))


def attempt(folder: Path, *arguments: str) -> str | None:
    """Git's output, or None if it failed. Its errors are dropped: they can hold a remote's URL."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "--no-replace-objects", *arguments],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _REDIRECTS},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            check=False,
        )
    except OSError:
        raise ScannerError("git cannot be run: install it and put it on PATH") from None
    except subprocess.TimeoutExpired:
        raise ScannerError(f"git {arguments[0]} did not finish in {_TIMEOUT} s") from None
    return None if done.returncode else os.fsdecode(done.stdout)


def records(folder: Path, *arguments: str) -> list[str]:
    """The output of a command that was given -z."""
    output = attempt(folder, *arguments)
    if output is None:
        raise ScannerError(f"git {arguments[0]} failed: run git status to see why")
    return output.split("\0")[:-1]


def tree(folder: Path, commit: str, path: str) -> dict[str, Blob]:
    """The files at or under `path`. Both it and the keys are relative to `folder`."""
    blobs = {}
    for record in records(folder, "ls-tree", "-r", "-z", commit, "--", f":(literal){path}"):
        header, name = record.split("\t", 1)
        mode, _, blob_id = header.split()
        blobs[name] = Blob(mode, blob_id)
    return blobs
