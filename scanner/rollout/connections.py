"""The rollout's own connections, and text from the server made fit for a file that is shared."""

import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from scanner.db.failures import describe
from scanner.db.sql import queries
from scanner.errors import DatabaseUnreachable, ScannerError
from scanner.rollout.values import Target

SQL = queries("evidence")
FAILURES = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
    ScannerError,
)


def _tls(sslmode: str) -> ssl.SSLContext | bool:
    """Given only the mode's name, asyncpg would take certificates from PGSSL* variables."""
    if sslmode in ("disable", "allow"):
        return False
    context = ssl.create_default_context()
    context.check_hostname = sslmode == "verify-full"
    if not sslmode.startswith("verify"):
        context.verify_mode = ssl.CERT_NONE
    return context


def startup_options(parameters: Mapping[str, str]) -> str:
    """The CLI runs RESET ALL before each file, which only a startup option outlasts."""
    return " ".join(f"-c {name}={value}" for name, value in parameters.items())


async def _open(target: Target, name: str, sslmode: str, options: str) -> asyncpg.Connection:
    settings = {"application_name": f"scanner {name}", "options": options}
    try:
        return await asyncpg.connect(
            host=target.host,
            port=target.port,
            user=target.user,
            password=target.password,
            database=target.database,
            ssl=_tls(sslmode),
            direct_tls=False,
            target_session_attrs=SessionAttribute.any,
            krbsrvname="postgres",
            gsslib="gssapi",
            statement_cache_size=0,
            timeout=15,
            server_settings={key: value for key, value in settings.items() if value},
        )
    except ConnectionError:
        if sslmode != "prefer":
            raise
        return await _open(target, name, "disable", options)


@asynccontextmanager
async def connect(
    target: Target, name: str, options: str = ""
) -> AsyncIterator[asyncpg.Connection]:
    try:
        connection = await _open(target, name, target.sslmode, options)
    except (*FAILURES, ValueError) as error:
        # The error's own message may name the host or the user.
        purpose = "with a preset's parameters" if options else f"for the {name}"
        raise DatabaseUnreachable(
            f"cannot connect to the database {purpose} ({type(error).__name__})"
        ) from None
    try:
        yield connection
    finally:
        # Closing also cancels a statement that is still running.
        with suppress(*FAILURES):
            await connection.close(timeout=2)


@asynccontextmanager
async def rolled_back(
    connection: asyncpg.Connection, statement_seconds: float, lock_seconds: float = 0
) -> AsyncIterator[None]:
    """A transaction with time limits, of which 0 means none. After a cancellation the caller
    must close the connection, which rolls it back."""
    limits = {"statement_ms": statement_seconds, "lock_ms": lock_seconds}
    text, values = SQL["limits"].render({k: str(round(v * 1000)) for k, v in limits.items()})
    transaction = connection.transaction()
    await transaction.start()
    try:
        await connection.execute(text, *values)
        yield
    except Exception:
        with suppress(*FAILURES):
            await transaction.rollback()
        raise
    await transaction.rollback()


def scrub(target: Target, text: str) -> str:
    text = re.sub(r"\b[a-zA-Z][\w+.-]*://\S+", "***", text)
    for secret in filter(None, (target.password, target.host)):
        text = text.replace(secret, "***")
    return text


def explain(target: Target, error: BaseException) -> str:
    known = isinstance(error, asyncpg.PostgresError | ScannerError)
    return scrub(target, describe(error)) if known else type(error).__name__


def short_query(target: Target, query: str) -> str:
    """Another backend's statement, cut at its first string constant, which could be a secret."""
    start, *rest = re.split(r"'|\$(?:[^\W\d]\w*)?\$", query, maxsplit=1)
    text = " ".join(scrub(target, start).split())
    return text[:200] + ("..." if rest or len(text) > 200 else "")
