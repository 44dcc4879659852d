"""Writing the report, so that the file is either whole or as it was before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile

from scanner.errors import ScannerError


def require_writable(path: Path) -> None:
    """Said before the audit, which may be long."""
    with _refusing(path):
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise ScannerError(f"cannot write the report to {path}: name an ordinary file")
        if path.exists() and path.suffix.lower() not in (".html", ".htm"):
            raise ScannerError(
                f"will not replace {path}: give the report a name that ends in .html"
            )
        TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


def save(path: Path, html: bytes) -> None:
    target = Path(os.path.realpath(path))
    unfinished = target.with_name(f".scanner-{token_hex(4)}.tmp")
    with _refusing(path):
        try:
            with unfinished.open("xb") as file:
                if target.exists():
                    unfinished.chmod(target.stat().st_mode)
                file.write(html)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScannerError(f"cannot write the report to {path}: {error.strerror}") from None
