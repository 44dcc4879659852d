"""Connection strings as people paste them, turned into one that asyncpg takes.

No message from here quotes the string: a mistyped password can end up in any part of it.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlencode

from scanner.errors import ScannerError

_SCHEME = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_HOST = r"(?:\[[0-9A-Fa-f:.%\w]+\]|[\w.%-]*)(?::\d{1,5})?"
_LOCATION = re.compile(rf"({_HOST}(?:,{_HOST})*)(?:/([^?#@]*))?(?:\?([^#]*))?")
_PAIR = re.compile(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)*))(?:\s+|$)")

_FOR_THE_DRIVER = {
    *("host", "port", "dbname", "user", "password", "passfile", "service", "options"),
    *("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslpassword", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "target_session_attrs"),
    *("krbsrvname", "gsslib", "application_name", "search_path"),
}
# Hints for other clients' pools and sockets. None of them bears on security.
_HARMLESS = {
    *("pgbouncer", "supa", "connection_limit", "pool_timeout", "socket_timeout", "schema"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "statement_cache_size", "prepared_statement_cache_size"),
    *("preparethreshold", "client_encoding", "fallback_application_name", "uselibpqcompat"),
}
# Protections that asyncpg cannot give, with the values that do not insist on them.
_UNAVAILABLE = {"channel_binding": {"disable", "prefer"}, "gssencmode": {"disable", "prefer"}}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


@dataclass(frozen=True)
class Target:
    """Where to connect. With no `dsn`, asyncpg reads libpq's `PG*` variables."""

    dsn: str | None = field(default=None, repr=False)
    connect_timeout: float = 5.0
    ignored: tuple[str, ...] = ()  # protections that were preferred and cannot be had


def parse_target(text: str | None) -> Target:
    if not text:
        return Target()
    text = re.sub(r"^(?:psql\s+|(?:export\s+)?\w*URL=)", "", text.strip("\ufeff \t\r\n"))
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    scheme = _SCHEME.match(text)
    base, options = _read_url(text[scheme.end() :]) if scheme else ("", _read_pairs(text))

    if "ssl" in options:
        ssl = options.pop("ssl").lower()
        modes = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
        options.setdefault("sslmode", modes.get(ssl, ssl))
    if "sslmode" in options:
        options["sslmode"] = options["sslmode"].lower()
        if options["sslmode"] not in _SSL_MODES:
            raise _refusal(f"has an unknown sslmode; use one of {', '.join(_SSL_MODES)}")
    ignored = []
    for name, optional in _UNAVAILABLE.items():
        value = options.pop(name, "disable").lower()
        if value not in optional:
            raise _refusal(
                f"requires {name}, which the driver does not support. Remove it, and set "
                "sslmode=verify-full to authenticate the server"
            )
        if value != "disable":
            ignored.append(name)
    timeout = options.pop("connect_timeout", "0")
    if not re.fullmatch(r"[0-9]{1,6}", timeout):
        raise _refusal("has a connect_timeout that is not a whole number of seconds")
    for name in options.keys() - _FOR_THE_DRIVER - _HARMLESS:
        raise _refusal(f"has a parameter that is not supported{_safe_name(name)}; remove it")

    kept = {name: value for name, value in options.items() if name in _FOR_THE_DRIVER}
    query = f"?{urlencode(kept, quote_via=quote)}" if kept else ""
    return Target(f"postgresql://{base}{query}", int(timeout) or 5.0, tuple(ignored))


def _read_url(rest: str) -> tuple[str, dict[str, str]]:
    """The last `@` ends the password, so raw `@ # / ? [ ]` in one need no escaping."""
    credentials, _, location = rest.rpartition("@")
    whole = _LOCATION.fullmatch(rest)
    if whole and re.search(r"(?:^|&)(?:user|password)=[^&]*@", whole[3] or ""):
        credentials, location = "", rest
    parts = _LOCATION.fullmatch(location)
    if not parts or any(int(port) > 65535 for port in re.findall(r":(\d+)(?:,|$)", parts[1])):
        raise _refusal("has a host, port or database name that cannot be read")
    user, _, password = credentials.partition(":")
    if password.upper() == "[YOUR-PASSWORD]":
        raise _refusal("still has the [YOUR-PASSWORD] placeholder in it")
    login = ":".join(_escape(part) for part in (user, password)).rstrip(":")
    pairs = (pair.partition("=") for pair in (parts[3] or "").split("&") if pair)
    options = {unquote(name).lower(): unquote(value) for name, _, value in pairs}
    return f"{login}{'@' if login else ''}{parts[1]}/{parts[2] or ''}".rstrip("/"), options


def _read_pairs(text: str) -> dict[str, str]:
    options, position = {}, 0
    while position < len(text):
        pair = _PAIR.match(text, position)
        if not pair:
            raise _refusal("is neither postgresql://user:password@host:port/database nor key=value")
        options[pair[1].lower()] = re.sub(r"\\(.)", r"\1", pair[2] or pair[3] or "")
        position = pair.end()
    if not re.fullmatch(r"[0-9,]*", options.get("port", "")):
        raise _refusal("has a port that is not a number")
    return options


def _escape(part: str) -> str:
    """Valid percent escapes are kept; a stray `%` shows that the text was pasted raw."""
    raw = re.search(r"%(?![0-9A-Fa-f]{2})", part)
    return quote(part, safe="" if raw else "%")


def _safe_name(name: str) -> str:
    return f" ({name})" if re.fullmatch(r"[a-z_]{2,40}", name) else ""


def _refusal(problem: str) -> ScannerError:
    return ScannerError(f"the database URL {problem}")
