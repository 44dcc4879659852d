"""Writing a plan, so that the file is either whole or as it was before."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from scanner.errors import ScannerError
from scanner.plan_file.lines import DatabaseName, Header


class PlanWriter:
    """The id is a digest of the rest, so two plans of the same drift are the same file."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._file, self._header = file, header
        self._digest = hashlib.sha256(_line_of(header))
        file.write(b" " * len(_line_of(header)))  # room for the header, once the id is known

    def add(self, lines: Sequence[str]) -> None:
        text = "".join(f"{line}\n" for line in lines).encode()
        self._digest.update(text)
        self._file.write(text)

    def finish(self) -> None:
        self._file.seek(0)
        id = self._digest.hexdigest()[: len(self._header.id)]
        self._file.write(_line_of(self._header.model_copy(update={"id": id})))
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def writing_plan(
    path: Path, database: DatabaseName, definitions: dict[str, dict[str, str]]
) -> Iterator[PlanWriter]:
    """The plan takes the place of `path` when the block ends without an error."""
    header = Header(id="0" * 16, database=database, definitions=definitions)
    try:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise ScannerError(f"cannot write the plan to {path}: name an ordinary file")
        target = Path(os.path.realpath(path))
        unfinished = target.with_name(f".scanner-{token_hex(4)}.tmp")
        try:
            with unfinished.open("xb") as file:
                writer = PlanWriter(file, header)
                yield writer
                writer.finish()
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise ScannerError(f"cannot write the plan to {path}: {error.strerror}") from None


def _line_of(header: Header) -> bytes:
    return f"{json.dumps(header.model_dump())}\n".encode()
