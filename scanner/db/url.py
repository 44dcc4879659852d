"""Connection strings as people paste them, turned into one that asyncpg takes.

No message from here quotes the string: a mistyped password can end up in any part of it.
"""

import os
import re
import ssl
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
_KNOWN = {*_FOR_THE_DRIVER, *_HARMLESS, *_UNAVAILABLE, "ssl", "connect_timeout"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


@dataclass(frozen=True)
class Target:
    """Where to connect. With no `dsn`, asyncpg reads libpq's `PG*` variables."""

    dsn: str | None = field(default=None, repr=False)
    connect_timeout: float = 5.0
    ignored: tuple[str, ...] = ()  # protections that were preferred and cannot be had


def parse_target(text: str | None) -> Target:
    if not text:
        roots: dict[str, str] = {}
        _settle_roots(roots)
        return Target(f"postgresql://?{urlencode(roots, quote_via=quote)}" if roots else None)
    text = re.sub(r"^(?:psql\s+|(?:export\s+)?\w*URL=)", "", text.strip("\ufeff \t\r\n"))
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    scheme = _SCHEME.match(text)
    base, options = _read_url(text[scheme.end() :]) if scheme else ("", _read_pairs(text))

    _settle_ssl(options, jdbc=text.lower().startswith("jdbc:"))
    _settle_roots(options)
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
    for position, name in enumerate(options):
        if name not in _KNOWN:
            # What follows a password may be the rest of it, cut off by a space or an `&`.
            safe = not any("password" in earlier for earlier in list(options)[:position])
            shown = f" ({name})" if safe and re.fullmatch(r"[a-z_]{2,40}", name) else ""
            raise _refusal(f"has a parameter that is not supported{shown}; remove it")
    if "host" in options:
        _require_no_gap(options["host"])
        options["host"] = ",".join(map(_bracketed, options["host"].split(",")))

    kept = {name: value for name, value in options.items() if name in _FOR_THE_DRIVER}
    query = f"?{urlencode(kept, quote_via=quote)}" if kept else ""
    return Target(f"postgresql://{base}{query}", int(timeout) or 5.0, tuple(ignored))


def _settle_ssl(options: dict[str, str], jdbc: bool) -> None:
    """Fold `ssl` into `sslmode`, which is the only one that the driver reads."""
    asked = options.pop("ssl", "").lower()
    switched_on = asked in ("true", "1")
    if switched_on:
        asked = "verify-full" if jdbc else "require"  # as JDBC and libpq read it
    elif asked in ("false", "0"):
        asked = "disable"
    if not asked and "sslmode" not in options:
        return
    mode = options["sslmode"] = options.get("sslmode", asked).lower()
    if not {mode, asked or mode} <= set(_SSL_MODES):
        raise _refusal(f"has an unknown sslmode; use one of {', '.join(_SSL_MODES)}")
    if _SSL_MODES.index(mode) < _SSL_MODES.index("require" if switched_on else asked or mode):
        raise _refusal("has an ssl and an sslmode that disagree; keep only sslmode")


def _settle_roots(options: dict[str, str]) -> None:
    """Read `sslrootcert` as libpq does. The driver reports a bad file as a failed connection."""
    roots = options.get("sslrootcert", os.environ.get("PGSSLROOTCERT"))
    mode = options.get("sslmode", os.environ.get("PGSSLMODE"))
    name = "the database URL's sslrootcert" if "sslrootcert" in options else "PGSSLROOTCERT"
    if roots == "system":
        # Anyone can get a certificate from a public authority, so only the name proves anything.
        if mode not in (None, "verify-full"):
            raise ScannerError(f"{name} is `system`, which needs sslmode=verify-full")
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise ScannerError(
                f"{name} is `system`, but this machine's file of trusted certificates was not "
                "found; name it in sslrootcert or SSL_CERT_FILE"
            )
        options.update(sslrootcert=bundle, sslmode="verify-full")
    elif roots and mode in ("require", "verify-ca", "verify-full"):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(roots)
        except ssl.SSLError:
            raise ScannerError(f"{name} names a file that holds no PEM certificate") from None
        except (OSError, ValueError):
            raise ScannerError(f"{name} names a file that is missing or unreadable") from None


def _split_login(rest: str) -> tuple[str, str]:
    """The last `@` ends the password, so raw `@ # / ? [ ]` in one need no escaping.

    An `@` after the start of a real query belongs to a parameter, such as a certificate's path.
    """
    for query in re.finditer(r"\?([^?]*)", rest):
        names = {name.lower() for name in re.findall(r"(?:^|&)(\w+)=", query[1])}
        credentials, _, place = rest[: query.start()].rpartition("@")
        if names & _KNOWN and _LOCATION.fullmatch(place):
            return credentials, place + rest[query.start() :]
    credentials, _, location = rest.rpartition("@")
    return credentials, location


def _read_url(rest: str) -> tuple[str, dict[str, str]]:
    credentials, location = _split_login(rest)
    parts = _LOCATION.fullmatch(location)
    if not parts or any(int(port) > 65535 for port in re.findall(r":(\d+)(?:,|$)", parts[1])):
        raise _refusal("has a host, port or database name that cannot be read")
    user, _, password = credentials.partition(":")
    if password.upper() == "[YOUR-PASSWORD]":
        raise _refusal("still has the [YOUR-PASSWORD] placeholder in it")
    pairs = (pair.partition("=") for pair in (parts[3] or "").split("&") if pair)
    options = {unquote(name).lower(): unquote(value) for name, _, value in pairs}
    # libpq lets a parameter override the URL's own part; asyncpg would do the reverse.
    own = {"user": _escape(user), "password": _escape(password), "dbname": parts[2] or ""}
    user, password, dbname = ("" if name in options else part for name, part in own.items())
    login = f"{user}:{password}".rstrip(":")
    hosts = parts[1]
    _require_no_gap(hosts)
    if hosts and options.keys() & {"host", "port"}:
        # Beside an address asyncpg ignores both, so the address becomes parameters too.
        ports = [re.sub(r"^(?:\[.*\]|[^:]*):?", "", host) for host in hosts.split(",")]
        options.setdefault("host", unquote(re.sub(r":\d+(?=,|$)", "", hosts)))
        if any(ports):
            options.setdefault("port", ",".join(port or "5432" for port in ports))
        hosts = ""
    return f"{login}{'@' if login else ''}{hosts}/{dbname}".rstrip("/"), options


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


def _require_no_gap(hosts: str) -> None:
    if hosts and "" in hosts.split(","):
        raise _refusal("has an empty entry in its list of hosts")


def _bracketed(host: str) -> str:
    """libpq takes a bare IPv6 address, which asyncpg would split at its first colon."""
    return f"[{host}]" if host.count(":") > 1 and host[0] not in "[/" else host


def _refusal(problem: str) -> ScannerError:
    return ScannerError(f"the database URL {problem}")
