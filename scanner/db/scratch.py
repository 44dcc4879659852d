"""A map that a command can grow without growing its memory."""

import json
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scanner.errors import ScannerError


class Scratch:
    """Text keys and JSON values, in a nameless SQLite file that ends with the process.

    SQLite makes that file only once its cache of 2 MB is full.
    """

    def __init__(self) -> None:
        self._file = sqlite3.connect("" if _has_temporary_folder() else ":memory:")
        self._file.execute("create table map (key text primary key, value text) without rowid")

    def get(self, key: str) -> Any:
        """None if the key has no value."""
        with _explained():
            row = self._file.execute("select value from map where key = ?", [key]).fetchone()
        return json.loads(row[0]) if row else None

    def update(self, values: Mapping[str, object]) -> None:
        rows = ((key, json.dumps(value)) for key, value in values.items())
        with _explained(), self._file:
            self._file.executemany("replace into map values (?, ?)", rows)

    def close(self) -> None:
        self._file.close()


def _has_temporary_folder() -> bool:
    """A container whose file system is read-only may have none."""
    try:
        return bool(tempfile.gettempdir())
    except FileNotFoundError:
        return False


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise ScannerError(
            f"cannot use a temporary file: {error}. Set TMPDIR to a folder that has room"
        ) from None
