"""What a broker's client is given: its URLs, and `[repair.options]` with the secrets read in."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from scanner.settings import secret

SOCKET_TIMEOUT = 5.0
_TIMEOUTS = (
    "socket_timeout",
    "socket_connect_timeout",
    "read_timeout",
    "write_timeout",
    "broker_connection_timeout",
)


class BadOption(Exception):
    """Its text starts with the option's name."""


def split_urls(urls: str) -> list[str]:
    """`redis://a;redis://b` is two."""
    parts = [url.strip().partition("://") for url in urls.split(";") if url.strip()]
    if not parts or not all(separator for _, separator, _ in parts):
        hint = ". Percent-encode a ; in a password" if ";" in urls else ""
        raise ValueError(f"it must start with a scheme, such as redis://{hint}")
    return [f"{scheme.lower()}://{rest}" for scheme, _, rest in parts]


def with_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """`password_env = "NAME"` becomes `password`, with that variable's value, at any depth."""
    filled: dict[str, Any] = {}
    for key, value in options.items():
        if key.endswith("_env"):
            filled[key.removesuffix("_env")] = secret(value)
        else:
            filled[key] = with_secrets(value) if isinstance(value, dict) else value
    return filled


def secrets_in(options: Mapping[str, Any]) -> list[str]:
    return [secret(value) for key, value in _leaves(options) if key.endswith("_env")]


def longest_wait(options: Mapping[str, Any]) -> float:
    """The seconds that one exchange with the broker may take."""
    waits = [SOCKET_TIMEOUT]
    for key, value in _leaves(options):
        if key in _TIMEOUTS:
            if not isinstance(value, int | float) or not 0 < value <= 600:
                raise BadOption(f"{key} must be a number of seconds, above 0 and up to 600")
            waits.append(value)
    return max(waits)


def refuse_unknown(options: Iterable[str], known: Iterable[str], client: str) -> None:
    """Some clients ignore a misspelt option."""
    names = list(known)
    for key in options:
        if key not in names:
            close = get_close_matches(key, names, 1)
            cure = f"did you mean {close[0]}?" if close else "remove it"
            raise BadOption(f"{key} is no option of {client}: {cure}")


def _leaves(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        else:
            yield key, value
