"""Collections that a command can grow without growing its memory.

Each is in a nameless SQLite file that ends with the process. SQLite makes that file only once its
cache of 2 MB is full.
"""

import json
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from scanner.errors import ScannerError


class Scratch:
    """Text keys and JSON values."""

    def __init__(self) -> None:
        self._file = _nameless_file()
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


class Shelves:
    """Numbered maps of text to text. Each keeps its order, but brings a bundle's items together."""

    def __init__(self) -> None:
        self._file = _nameless_file()
        self._file.execute("create table items (shelf, key, value, bundle, unique (shelf, key))")
        self._file.execute("create index in_order on items (shelf, bundle)")

    def add(self, shelf: int, key: str, value: str, bundle: str) -> str | None:
        """A key that is there already keeps its value, which is given."""
        with _explained():
            added = self._file.execute(
                "insert or ignore into items values (?, ?, ?, ?)", (shelf, key, value, bundle)
            )
        return None if added.rowcount else self.get(shelf, key)

    def get(self, shelf: int, key: str) -> str | None:
        with _explained():
            row = self._file.execute(
                "select value from items where shelf = ? and key = ?", (shelf, key)
            ).fetchone()
        return row[0] if row else None

    def values(self, shelf: int) -> Iterator[tuple[str, str]]:
        """Each after its bundle."""
        with _explained():
            statement = "select bundle, value from items where shelf = ? order by bundle, rowid"
            yield from self._file.execute(statement, [shelf])

    def close(self) -> None:
        self._file.close()


class Magnitudes:
    """Named lists of numbers, which are ranked without their signs."""

    def __init__(self) -> None:
        self._file = _nameless_file()
        self._file.execute("create table numbers (name, size, exact)")
        self._file.execute("create index ranked on numbers (name, size, exact)")

    def add(self, name: str, numbers: Iterable[Decimal]) -> None:
        rows = ((name, abs(float(number)), str(number)) for number in numbers)
        with _explained(), self._file:
            self._file.executemany("insert into numbers values (?, ?, ?)", rows)

    def least_median_greatest(self, name: str) -> list[Decimal]:
        """Empty if there are none. Of two in the middle, the median is the lesser."""
        counting = "select count(*) from numbers where name = ?"
        ranking = "select exact from numbers where name = ? order by size, exact limit 1 offset ?"
        with _explained():
            (count,) = self._file.execute(counting, [name]).fetchone()
            ranks = (0, (count - 1) // 2, count - 1) if count else ()
            return [Decimal(self._file.execute(ranking, (name, n)).fetchone()[0]) for n in ranks]

    def close(self) -> None:
        self._file.close()


def _nameless_file() -> sqlite3.Connection:
    return sqlite3.connect("" if _has_temporary_folder() else ":memory:")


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
