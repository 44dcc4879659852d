"""`scanner.audit` and `scanner.sweep`: the commands of those names, as blocking calls.

The engine is imported only when one is called, so that `import scanner` costs nothing.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Values = Mapping[str, str | None]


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
) -> Iterator[Finding]:
    """Yield the drift that is committed, a page at a time. It only reads, and needs no install.

    Raises ScannerError, at the latest after the last finding, if any row could not be checked.
    """
    from scanner import embedded

    sources = [source] if isinstance(source, str) else list(source or [])
    several = [owners] if isinstance(owners, str) else owners
    chosen = None if several is None else list(map(str, several))
    return (
        Finding(**fields) for fields in embedded.audit(url, os.fspath(profile), sources, chosen)
    )


def sweep(url: str, profile: str | os.PathLike[str]) -> Totals:
    """Check every row once, mend or request what is found, and relay the jobs.

    Raises ScannerError if it cannot run. Whatever it leaves undone shows in the totals.
    """
    from scanner import embedded

    return Totals(**embedded.sweep(url, os.fspath(profile)))
