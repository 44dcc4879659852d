"""`scanner.audit` and `scanner.sweep`: the commands of those names, as blocking calls.

The engine is imported only when one is called, so that `import scanner` costs nothing.
"""

import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

from scanner.errors import ScannerError

# pytest would print the arguments of these functions, and the URL may have a password.
__tracebackhide__ = True

Values = Mapping[str, str | None]
_BINARY = (bytes, bytearray, memoryview)


@dataclass(frozen=True)
class Finding:
    """One line of `scanner audit --json`."""

    profile: str
    source: str
    owner: str | None
    kind: Literal["wrong", "missing", "extra"] = "wrong"
    # For a declared entry: the row's key, and the columns that differ, as text.
    key: Values | None = None
    stored: Values | None = None
    expected: Values | None = None
    detail: Any = None  # what a hand-written check gave
    schema: str | None = None  # the tenant, if the profile has `schemas`
    guarded: bool = False  # a `guard` keeps the row from being written


@dataclass(frozen=True)
class Totals:
    """What a sweep did, over all its profiles."""

    ok: bool  # whether `scanner sweep` would have exited 0
    examined: int  # rows
    written: int  # rows
    requested: int  # repairs
    covered: int  # owners who already had a job waiting
    retries: int  # owners and rows that wait for another attempt
    skipped: int  # rows on which the check fails
    reported: int  # owners whose drift was only reported
    relayed: int  # jobs sent to a webhook or a broker
    unrelayed: int  # jobs left in the outbox
    problems: tuple[str, ...]  # such as a source that is paused or has failed


def audit(
    url: str,
    profile: str | os.PathLike[str],
    *,
    source: str | Iterable[str] | None = None,
    owners: Iterable[object] | None = None,
    schema: str | Iterable[str] | None = None,
) -> Generator[Finding, None, None]:
    """Yield the drift that is committed, a page at a time. It only reads, and needs no install.

    Raises ScannerError, at the latest after the last finding, if any row could not be checked.
    """
    from scanner import embedded

    sources = [] if source is None else _texts(source)
    chosen = None if owners is None else _texts(owners)
    pages = embedded.audit(*_checked(url, profile), sources, chosen, _texts(schema or []))
    return _findings(embedded.blocking(pages))


def sweep(
    url: str, profile: str | os.PathLike[str], *, schema: str | Iterable[str] | None = None
) -> Totals:
    """Check every row once, mend or request what is found, and relay the jobs.

    Raises ScannerError if it cannot run. Whatever it leaves undone shows in the totals.
    """
    from scanner import embedded

    (fields,) = embedded.blocking(embedded.sweep(*_checked(url, profile), _texts(schema or [])))
    return Totals(**fields)


def _checked(url: object, profile: object) -> tuple[str, str]:
    # An empty URL would fall back on the environment, and a test could reach another database.
    if not (isinstance(url, str) and url.strip()):
        raise ScannerError("the database URL must be a string, and not empty")
    path = os.fspath(profile) if isinstance(profile, os.PathLike) else profile
    if not (isinstance(path, str) and path.strip()):
        raise ScannerError("the profile must be a string or a path, and not empty")
    return url, path


def _texts(values: object) -> list[str]:
    """One value or several, as PostgreSQL reads them."""
    if isinstance(values, (str, *_BINARY)) or not isinstance(values, Iterable):
        return _texts([values])
    return [f"\\x{value.hex()}" if isinstance(value, _BINARY) else str(value) for value in values]


def _findings(pages: Generator[list[dict[str, Any]], None, None]) -> Generator[Finding, None, None]:
    with closing(pages):
        for page in pages:
            yield from (Finding(**fields) for fields in page)
