"""Keeping the passwords that a database holds out of what discovery prints.

A column that holds them gives no constant to a formula. One may also stand inside any other value,
so all that was found is searched for them before it is shown.
"""

import re
from functools import lru_cache

from scanner.discover.names import words
from scanner.discover.sample import Sample
from scanner.plan.tables import Column

_PASSWORD = re.compile("passw|passphrase|pwd|(^|_)pw(_|$)")
_SECRET = re.compile(f"{_PASSWORD.pattern}|secret|credential|(api|private)_?key|token$|salt$")
_IN_A_URL = re.compile(r"://[^/\s:@]*:(?![0-9]+/)[^\s@]*@")  # and not a port
_AMONG_SETTINGS = re.compile(
    r"""
    (?<![\w.]) (password|passwd|passphrase|pwd) \s* =  # and not a column, as in `has_password = 1`
    | (password|passwd|passphrase|pwd|secret|api_?key|token) (
        =  # SQL has a space before it, where two tokens are compared
        | :\s  # YAML
        | \\? ["']+ \s* (:(?!:) | => | ;s:)  # JSON, hstore, and what PHP serializes
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name.lower()))


def is_a_password(column: Column) -> bool:
    """Whatever its hashes may fit, nothing but its owner is to set it."""
    return column.category == "S" and bool(_PASSWORD.search(column.name.lower()))


@lru_cache(maxsize=4096)
def holds_secrets(sample: Sample, column: Column) -> bool:
    """By its name, by a URL among its values, or as the value of a setting such as `smtp_pw`."""
    if is_secret(column.name) or any(map(_IN_A_URL.search, _texts(sample, column))):
        return True
    is_a_value = column.category == "S" and words(column.name)[-1:] in (("value",), ("val",))
    names = (text for other in sample.counts if other != column for text in _texts(sample, other))
    return is_a_value and any(_PASSWORD.search(name.lower()) for name in names)


def has_a_password(*printed: str | None) -> bool:
    return any(_IN_A_URL.search(text) or _AMONG_SETTINGS.search(text) for text in printed if text)


def _texts(sample: Sample, column: Column) -> list[str]:
    return [value for value in sample.counts.get(column, ()) if isinstance(value, str)]
