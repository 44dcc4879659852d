"""Connection strings as people paste them, turned into one that asyncpg takes.

As in libpq, what the string leaves out comes from its service, and then from `PG*` variables.
No message from here quotes the string: a mistyped password can end up in any part of it.
"""

import os
import re
import ssl
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote, urlencode

from scanner.db.service_file import read_service
from scanner.errors import ScannerError

_SCHEME = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_HOST = r"(?:\[[0-9A-Fa-f:.%\w]+\]|[\w.%-]*)(?::\d{1,5})?"
_LOCATION = re.compile(rf"({_HOST}(?:,{_HOST})*)(?:/([^?#@]*))?(?:\?([^#]*))?")
_PAIR = re.compile(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)*))(?:\s+|$)")

_FOR_THE_DRIVER = {
    *("host", "port", "dbname", "user", "password", "passfile", "options"),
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
_KNOWN = {*_FOR_THE_DRIVER, *_HARMLESS, *_UNAVAILABLE, "ssl", "connect_timeout", "service"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")

# asyncpg reads libpq's other variables itself. These stand for parameters that it leaves to us.
_VARIABLES = {
    "PGAPPNAME": "application_name",
    "PGOPTIONS": "options",
    "PGCONNECT_TIMEOUT": "connect_timeout",
    "PGCHANNELBINDING": "channel_binding",
    "PGGSSENCMODE": "gssencmode",
}
# Variables that asyncpg cannot follow, each with the value that asks for nothing. Those in the
# first group decide which server is reached or trusted.
_REFUSED_VARIABLES = {
    **dict.fromkeys(("PGHOSTADDR", "PGREQUIREAUTH", "PGREQUIREPEER", "PGSSLCRLDIR"), ""),
    "PGSSLCERTMODE": "allow",
    "PGMINPROTOCOLVERSION": "3.0",
}
_IGNORED_VARIABLES = {
    "PGSSLSNI": "1",
    "PGSSLCOMPRESSION": "0",
    "PGGSSDELEGATION": "0",
    "PGLOADBALANCEHOSTS": "disable",
    "PGMAXPROTOCOLVERSION": "3.0",
}
_URL, _SERVICE = "the database URL", "the connection service"


@dataclass(frozen=True)
class Target:
    """Where to connect. asyncpg takes what `dsn` leaves out from libpq's `PG*` variables."""

    dsn: str | None = field(default=None, repr=False)
    connect_timeout: float = 5.0
    ignored: tuple[str, ...] = ()  # what was preferred and cannot be had
    from_variables: bool = False  # no connection string was given
    name: str = "the database"  # in messages


@dataclass(frozen=True)
class _Address:
    """What a URL has before its query, still escaped."""

    user: str = ""
    password: str = field(default="", repr=False)
    hosts: str = ""
    dbname: str = ""

    @property
    def host(self) -> str:
        return re.sub(r":\d+(?=,|$)", "", self.hosts)

    @property
    def port(self) -> str:
        ports = [re.sub(r"^(?:\[.*\]|[^:]*):?", "", host) for host in self.hosts.split(",")]
        return ",".join(port or "5432" for port in ports) if any(ports) else ""

    def gives(self, name: str) -> bool:
        return name in ("user", "password", "host", "port", "dbname") and bool(getattr(self, name))


def parse_target(text: str | None) -> Target:
    address, options = _read(text) if text else (_Address(), {})
    _check(options, _URL)
    sources = dict.fromkeys(options, _URL)
    service = options.pop("service", "") or os.environ.get("PGSERVICE")
    for source, defaults in [(_SERVICE, read_service(service) if service else {}), *_variables()]:
        new = {k: v for k, v in defaults.items() if k not in options and not address.gives(k)}
        _settle_ssl(new, source)
        _check(new, source)
        options |= new
        sources |= dict.fromkeys(new, source)
    _settle_roots(options, sources)
    if "host" in options:
        options["host"] = ",".join(map(_bracketed, options["host"].split(",")))

    base = _base(address, options)
    kept = {name: value for name, value in options.items() if value and name in _FOR_THE_DRIVER}
    query = f"?{urlencode(kept, quote_via=quote)}" if kept else ""
    preferred = [name for name in _UNAVAILABLE if options.get(name, "").lower() == "prefer"]
    return Target(
        f"postgresql://{base}{query}" if text or query else None,
        int(options.get("connect_timeout", 0)) or 5.0,
        (*preferred, *_asking(_IGNORED_VARIABLES)),
        from_variables=not text,
    )


def parse_replica(text: str) -> Target:
    try:
        return replace(parse_target(text), name="the replica")
    except ScannerError as error:
        raise ScannerError(str(error).replace(_URL, "the replica URL")) from None


def _read(text: str) -> tuple[_Address, dict[str, str]]:
    text = re.sub(r"^(?:psql\s+|(?:export\s+)?\w*URL=)", "", text.strip("\ufeff \t\r\n"))
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if scheme := _SCHEME.match(text):
        address, options = _read_url(text[scheme.end() :])
    else:
        address, options = _Address(), _read_pairs(text)
    _settle_ssl(options, _URL, jdbc=text.lower().startswith("jdbc:"))
    return address, options


def _check(options: dict[str, str], source: str) -> None:
    for name, optional in _UNAVAILABLE.items():
        if options.get(name, "disable").lower() not in optional:
            raise _refusal(
                f"requires {name}, which the driver does not support. Remove it, and set "
                "sslmode=verify-full to authenticate the server",
                source,
            )
    if not re.fullmatch(r"[0-9]{1,6}", options.get("connect_timeout", "0")):
        raise _refusal("has a connect_timeout that is not a whole number of seconds", source)
    for position, (name, value) in enumerate(options.items()):
        if name not in _KNOWN:
            # What follows a password may be the rest of it, cut off by a space or an `&`.
            safe = not any("password" in earlier for earlier in list(options)[:position])
            shown = f" ({name})" if safe and re.fullmatch(r"[a-z_]{2,40}", name) else ""
            raise _refusal(f"has a parameter that is not supported{shown}; remove it", source)
        if re.search(r"[\0\ud800-\udfff]", value):
            raise _refusal("has a value that is not UTF-8 text", source)
    _require_no_gap(options.get("host", ""), source)


def _variables() -> list[tuple[str, dict[str, str]]]:
    """Each variable that is set, with the parameter that it stands for."""
    if refused := _asking(_REFUSED_VARIABLES):
        raise ScannerError(f"the driver does not support {refused[0]}; unset it")
    found = [(v, {name: os.environ[v]}) for v, name in _VARIABLES.items() if os.environ.get(v)]
    if os.environ.get("PGREQUIRESSL", "").startswith("1") and not os.environ.get("PGSSLMODE"):
        found.append(("PGREQUIRESSL", {"sslmode": "require"}))
    return found


def _asking(variables: dict[str, str]) -> list[str]:
    return [name for name, idle in variables.items() if os.environ.get(name, "") not in ("", idle)]


def _settle_ssl(options: dict[str, str], source: str, jdbc: bool = False) -> None:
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
        raise _refusal(f"has an unknown sslmode; use one of {', '.join(_SSL_MODES)}", source)
    if _SSL_MODES.index(mode) < _SSL_MODES.index("require" if switched_on else asked or mode):
        raise _refusal("has an ssl and an sslmode that disagree; keep only sslmode", source)


def _settle_roots(options: dict[str, str], sources: dict[str, str]) -> None:
    """Read `sslrootcert` as libpq does. The driver reports a bad file as a failed connection."""
    roots = options.get("sslrootcert", os.environ.get("PGSSLROOTCERT"))
    mode = options.get("sslmode", os.environ.get("PGSSLMODE"))
    name = (
        f"{sources['sslrootcert']}'s sslrootcert" if "sslrootcert" in options else "PGSSLROOTCERT"
    )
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


def _read_url(rest: str) -> tuple[_Address, dict[str, str]]:
    credentials, location = _split_login(rest)
    parts = _LOCATION.fullmatch(location)
    if not parts or any(int(port) > 65535 for port in re.findall(r":(\d+)(?:,|$)", parts[1])):
        raise _refusal("has a host, port or database name that cannot be read")
    user, _, password = credentials.partition(":")
    if password.upper() == "[YOUR-PASSWORD]":
        raise _refusal("still has the [YOUR-PASSWORD] placeholder in it")
    pairs = (pair.partition("=") for pair in (parts[3] or "").split("&") if pair)
    options = {unquote(name).lower(): unquote(value) for name, _, value in pairs}
    _require_no_gap(parts[1], _URL)
    return _Address(_escape(user), _escape(password), parts[1], parts[2] or ""), options


def _base(address: _Address, options: dict[str, str]) -> str:
    """The URL before its query. What cannot stay there moves into `options`."""
    # libpq lets a parameter override the URL's own part; asyncpg would do the reverse.
    own = {"user": address.user, "password": address.password, "dbname": address.dbname}
    user, password, dbname = ("" if name in options else part for name, part in own.items())
    login = f"{user}:{password}".rstrip(":")
    hosts = address.hosts
    if hosts and options.keys() & {"host", "port"}:
        # Beside an address asyncpg ignores both, so the address becomes parameters too.
        options.setdefault("host", unquote(address.host))
        options.setdefault("port", address.port)
        hosts = ""
    return f"{login}{'@' if login else ''}{hosts}/{dbname}".rstrip("/")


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


def _require_no_gap(hosts: str, source: str) -> None:
    if hosts and "" in hosts.split(","):
        raise _refusal("has an empty entry in its list of hosts", source)


def _bracketed(host: str) -> str:
    """libpq takes a bare IPv6 address, which asyncpg would split at its first colon."""
    return f"[{host}]" if host.count(":") > 1 and host[0] not in "[/" else host


def _refusal(problem: str, source: str = _URL) -> ScannerError:
    return ScannerError(f"{source} {problem}")
