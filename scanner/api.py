"""`scanner.audit`, `sweep`, `plan` and `apply`: the commands of those names, as blocking calls.

The engine is imported only when one is called, so that `import scanner` costs nothing.
"""

import os
import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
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
    detail: Any = None  # what a hand-written check gave, or a rule's `show`
    schema: str | None = None  # the tenant, if the profile has `schemas`
    guarded: bool = False  # a `guard` keeps the row from being written
    # For an entry with `together`: the row's group, how many of its rows differ, and what holds it.
    group: Values | None = None
    group_findings: int | None = None
    why_guarded: str | None = None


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
    not_compared: int = 0  # rows with a NULL in the key, which a `where` can leave out


@dataclass(frozen=True)
class PlannedColumn:
    """What a plan would do to one column, over all tenants."""

    profile: str
    source: str
    column: str | None  # None for an entry that only says which rows there should be
    rows: int  # with the inserts and deletes
    inserts: int
    deletes: int
    nulled: int  # values that become NULL
    # Expected less stored, ranked without the sign. Only numbers and times have them.
    smallest: Decimal | timedelta | None
    median: Decimal | timedelta | None
    largest: Decimal | timedelta | None


@dataclass(frozen=True)
class Planned:
    """What a plan holds, and what it leaves out."""

    examined: int  # rows
    rows: int  # in the plan
    guarded: int  # rows that a guard holds back
    reported: int  # missing and extra rows that are only reported
    changing: int  # rows that did not settle
    skipped: int  # rows on which the formula fails, or that are too long for a line
    columns: tuple[PlannedColumn, ...]
    left_out: tuple[str, ...]  # each source that cannot be planned, and why
    not_compared: int = 0  # rows with a NULL in the key, which a `where` can leave out


@dataclass(frozen=True)
class Applied:
    """What came of a plan's rows."""

    ok: bool  # whether `scanner apply` would have exited 0
    written: int
    right: int  # already
    left: int  # they have changed, are locked or could not be written
    problems: tuple[str, ...]  # why an entry stopped, and the first 1,000 rows that were left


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
    Rows that were not compared, for a NULL in the key, give a UserWarning with their count.
    """
    from scanner import embedded

    sources = [] if source is None else _texts(source)
    chosen = None if owners is None else _texts(owners)
    remarks: list[str] = []
    pages = embedded.audit(*_checked(url, profile), sources, chosen, _texts(schema or []), remarks)
    return _findings(embedded.blocking(pages), remarks)


def sweep(
    url: str, profile: str | os.PathLike[str], *, schema: str | Iterable[str] | None = None
) -> Totals:
    """Check every row once, mend or request what is found, and relay the jobs.

    Raises ScannerError if it cannot run. Whatever it leaves undone shows in the totals.
    """
    from scanner import embedded

    (fields,) = embedded.blocking(embedded.sweep(*_checked(url, profile), _texts(schema or [])))
    return Totals(**fields)


def plan(
    url: str,
    profile: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    source: str | Iterable[str] | None = None,
    schema: str | Iterable[str] | None = None,
) -> Planned:
    """Put in a file what the declared entries would write. It only reads, and needs no install.

    Raises ScannerError, and leaves the file as it was, if an entry cannot be checked.
    """
    from scanner import embedded

    path, sources = _path("plan", output), [] if source is None else _texts(source)
    work = embedded.plan(*_checked(url, profile), path, sources, _texts(schema or []))
    (fields,) = embedded.blocking(work)
    columns = tuple(PlannedColumn(**column) for column in fields.pop("columns"))
    return Planned(**fields, columns=columns)


def apply(
    url: str,
    profile: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    schema: str | Iterable[str] | None = None,
) -> Applied:
    """Write the rows of a plan that are still as it has them, and no others.

    Raises ScannerError, before any write, if the plan is refused.
    """
    from scanner import embedded

    work = embedded.apply(*_checked(url, profile), _path("plan", file), _texts(schema or []))
    (fields,) = embedded.blocking(work)
    return Applied(**fields)


def _checked(url: object, profile: object) -> tuple[str, str]:
    # An empty URL would fall back on the environment, and a test could reach another database.
    if not (isinstance(url, str) and url.strip()):
        raise ScannerError("the database URL must be a string, and not empty")
    return url, _path("profile", profile)


def _path(what: str, given: object) -> str:
    path = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not (isinstance(path, str) and path.strip()):
        raise ScannerError(f"the {what} must be a string or a path, and not empty")
    return path


def _texts(values: object) -> list[str]:
    """One value or several, as PostgreSQL reads them."""
    if isinstance(values, (str, *_BINARY)) or not isinstance(values, Iterable):
        return _texts([values])
    return [f"\\x{value.hex()}" if isinstance(value, _BINARY) else str(value) for value in values]


def _findings(
    pages: Generator[list[dict[str, Any]], None, None], remarks: list[str]
) -> Generator[Finding, None, None]:
    with closing(pages):
        for page in pages:
            yield from (Finding(**fields) for fields in page)
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
