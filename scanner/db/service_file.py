"""A connection service's parameters, from libpq's service files."""

import os
import re
from pathlib import Path

from scanner.errors import ScannerError


def read_service(name: str) -> dict[str, str]:
    """asyncpg would pass over an unknown service, and any parameter of one that it cannot use."""
    named, system = os.environ.get("PGSERVICEFILE"), os.environ.get("PGSYSCONFDIR")
    files = {"PGSERVICEFILE": named} if named else {"~/.pg_service.conf": "~/.pg_service.conf"}
    if system:
        files["pg_service.conf in PGSYSCONFDIR"] = f"{system}/pg_service.conf"
    for title, path in files.items():
        try:
            text = Path(path).expanduser().read_text("utf-8-sig", "surrogateescape")
        except RuntimeError:  # this user has no home folder
            continue
        except OSError as error:
            if isinstance(error, FileNotFoundError | NotADirectoryError) and path != named:
                continue
            raise ScannerError(f"{title} cannot be read: {error.strerror}") from None
        if (options := _section(text, name, title)) is not None:
            return options
    raise ScannerError(
        "the connection service that `service` or PGSERVICE names is not defined in "
        + " or ".join(files)
    )


def _section(text: str, service: str, title: str) -> dict[str, str] | None:
    """The first section of that name. Of a parameter that it has twice, the first counts too."""
    options: dict[str, str] | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if options is None:
            options = {} if line.startswith(f"[{service}]") else None
        elif line.startswith("["):
            break
        elif line and line[0] not in "#;":
            pair = re.fullmatch(r"(\w+)\s*=\s*(.*)", line)
            if not pair:
                raise ScannerError(f"line {number} of {title} is not name=value")
            name = pair[1].lower()
            if name == "service":
                raise ScannerError(f"line {number} of {title} names a service inside a service")
            options.setdefault("dbname" if name == "database" else name, pair[2])
    return options
