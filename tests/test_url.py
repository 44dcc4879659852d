"""Connection strings as people paste them. Only the test server is ever connected to."""

import uuid
from urllib.parse import parse_qsl, quote, urlsplit

import asyncpg
import pytest

from scanner.db.connection import Connection
from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.errors import DatabaseUnreachable, ScannerError

URL = "postgresql://app:hunter@127.0.0.1:5432/shop"


async def who_connects(text):
    connection = await asyncpg.connect(parse_target(text).dsn)
    try:
        return tuple(await connection.fetchrow("select current_user, current_database()"))
    finally:
        await connection.close()


@pytest.mark.parametrize(
    "form",
    [
        "postgres://{login}@{place}",
        "postgresql+asyncpg://{login}@{place}",
        "\ufeff POSTGRESQL://{login}@{place}\r\n",
        "psql 'postgresql://{login}@{place}'",
        'export DATABASE_URL="postgresql://{login}@{place}"',
        "jdbc:postgresql://{place}?user=postgres&password={password}",
        "postgresql://{login}@{place}?pgbouncer=true&supa=base-pooler.x&keepalives=1",
        "postgresql://{login}@{place}?connect_timeout=10&channel_binding=prefer&ssl=false",
        "postgresql://{login}@{place}?port={port}",
        "postgresql://other:{password}@{place}?user=postgres",
        "postgresql://postgres:other@{place}?password={password}",
        "postgresql://{login}@127.0.0.1:{port}/other?dbname={name}",
        "postgresql://a:b@127.0.0.1/c?user=postgres&password={password}&dbname={name}&port={port}",
        "host=127.0.0.1 port = {port} user=postgres password='{password}' dbname={name}",
    ],
)
async def test_a_pasted_form_connects(server, db, form):
    password, port, name = server.password, server.port, db.name
    login, place = f"postgres:{password}", f"127.0.0.1:{port}/{name}"
    text = form.format(login=login, place=place, password=password, port=port, name=name)
    assert await who_connects(text) == ("postgres", name)


@pytest.mark.parametrize("password", ["a#b/c?d[e]f@g", "@@", "12/a?b=c", "100%", "a:b +é&:"])
async def test_a_password_connects_raw_or_escaped(server, db, password):
    role = f"role_{uuid.uuid4().hex}"
    await db.execute(f"create role {role} login password '{password}'")
    for written in (password, quote(password, safe="")):
        text = f"postgresql://{role}:{written}@127.0.0.1:{server.port}/{db.name}?sslmode=disable"
        assert urlsplit(parse_target(text).dsn).hostname == "127.0.0.1"
        assert await who_connects(text) == (role, db.name)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"{URL}?ssl=true", {"sslmode": "require"}),
        (f"jdbc:{URL}?ssl=true", {"sslmode": "verify-full"}),
        (f"{URL}?ssl=true&SSLMODE=Verify-CA", {"sslmode": "verify-ca"}),
        (f"{URL}?sslmode=require&sslcert=/a@b/c", {"sslmode": "require", "sslcert": "/a@b/c"}),
        (f"{URL}?host=/run/pg", {"host": "/run/pg", "port": "5432"}),
        ("postgresql://127.0.0.1/shop?port=6432", {"host": "127.0.0.1", "port": "6432"}),
        ("postgresql://127.0.0.1/shop?user=a@b", {"user": "a@b"}),
        ("host=::1 sslmode=require", {"host": "[::1]", "sslmode": "require"}),
    ],
)
def test_parameters_reach_the_driver(text, options):
    parts = urlsplit(parse_target(text).dsn)
    assert dict(parse_qsl(parts.query)) == options
    assert parts.hostname == (None if "host" in options else "127.0.0.1")


def test_a_protection_that_was_only_preferred_is_reported():
    target = parse_target(f"{URL}?channel_binding=prefer&gssencmode=disable&connect_timeout=9")
    assert (target.ignored, target.connect_timeout) == (("channel_binding",), 9)
    assert "hunter" not in repr(target)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{URL}?channel_binding=require", "requires channel_binding"),
        (f"{URL}?gssencmode=require", "requires gssencmode"),
        (f"{URL}?require_auth=scram-sha-256", "not supported (require_auth)"),
        (f"{URL}?other=a@b&sslmode=require", "not supported (other)"),
        (f"{URL}?sslmode=hunter", "unknown sslmode"),
        (f"{URL}?ssl=true&sslmode=disable", "disagree"),
        (f"{URL}?ssl=verify-full&sslmode=require", "disagree"),
        (f"{URL}?connect_timeout=hunter", "whole number"),
        (f"{URL}#?sslmode=require", "cannot be read"),
        ("postgresql://app:hunter/shop", "cannot be read"),
        ("postgresql://app:hunter@127.0.0.1:99999", "cannot be read"),
        ("postgresql://app:[YOUR-PASSWORD]@127.0.0.1", "placeholder"),
        ("postgresql://127.0.0.1?password=a&hunter", "not supported"),
        ("password=a hunter=b", "not supported"),
        ("mysql://app:hunter@127.0.0.1/shop", "is neither"),
        ("postgresql://app:hunter@127.0.0.1,/shop", "empty entry"),
        ("host=,127.0.0.1", "empty entry"),
        ("port=hunter", "not a number"),
    ],
)
def test_a_refusal_says_why_and_shows_no_password(text, message):
    with pytest.raises(ScannerError) as caught:
        parse_target(text)
    assert message in str(caught.value) and "hunter" not in str(caught.value)


@pytest.mark.parametrize(
    ("query", "message"), [("", "password authentication failed"), ("?sslmode=require", "SSL")]
)
async def test_a_failed_connection_shows_no_password(server, query, message):
    target = parse_target(f"postgresql://postgres:hunter#@/[hunter@127.0.0.1:{server.port}{query}")
    with pytest.raises(DatabaseUnreachable, match=message) as caught:
        async with Database(target, Limits()) as database, database.transaction():
            pass
    assert "hunter" not in str(caught.value)


@pytest.fixture
def services(tmp_path, monkeypatch):
    """The user's own service file. A service that is passed over finds no server to fall to."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PGHOST", str(tmp_path))
    return tmp_path / ".pg_service.conf"


async def session(text):
    driver = (await Connection.open(parse_target(text))).driver
    try:
        settings = "current_setting('application_name'), current_setting('app.from', true)"
        return tuple(await driver.fetchrow(f"select current_database(), {settings}"))
    finally:
        await driver.close()


async def test_the_string_beats_the_service_which_beats_variables(
    server, db, services, monkeypatch
):
    assert await session(db.url) == (db.name, "scanner", None)
    monkeypatch.setenv("PGAPPNAME", "variable")
    monkeypatch.setenv("PGOPTIONS", "-c app.from=variable")
    assert await session(db.url) == (db.name, "variable", "variable")
    assert await session(f"{db.url}?options=&application_name=") == (db.name, "scanner", None)

    services.write_text(
        f"[other]\nnot read\n[shop]\r\n# A comment\nhost=127.0.0.1\nport = {server.port}\n"
        f"user=postgres\npassword={server.password}\ndbname={db.name}\ndbname=second\n"
        "options=-c app.from=100%\n[shop]\napplication_name=second\n"
    )
    assert await session("service=shop") == (db.name, "variable", "100%")
    monkeypatch.setenv("PGSERVICE", "shop")
    assert await session(None) == (db.name, "variable", "100%")
    own = "postgresql://127.0.0.1/postgres?application_name=url&options=-c app.from=url"
    assert await session(own) == ("postgres", "url", "url")

    services.write_text("[shop]\nhost=/absent\nport=9\nuser=a\npassword=b\ndbname=c\n")
    assert await session(db.url) == (db.name, "variable", "variable")


def test_where_a_service_is_looked_for(services, tmp_path, monkeypatch):
    (tmp_path / "pg_service.conf").write_text("[a]\nuser=system\n[b]\nuser=system\n")
    monkeypatch.setenv("PGSYSCONFDIR", str(tmp_path))
    assert parse_target("service=a").dsn == "postgresql://?user=system"
    services.write_text("[a]\nuser=home\n")
    assert parse_target("service=a").dsn == "postgresql://?user=home"
    assert parse_target("service=b").dsn == "postgresql://?user=system"
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "named"))
    with pytest.raises(ScannerError, match="PGSERVICEFILE cannot be read"):
        parse_target("service=a")
    (tmp_path / "named").write_text("[a]\nuser=named\n")
    assert parse_target("service=a").dsn == "postgresql://?user=named"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[other]", "is not defined in ~/.pg_service.conf"),
        (b"[hunter]\nchannel_binding=require", "service requires channel_binding"),
        (b"[hunter]\nrequire_auth=gss", "not supported (require_auth)"),
        (b"[hunter]\nsslmode=hunter", "service has an unknown sslmode"),
        (b"[hunter]\nsslmode=require\nsslrootcert=/absent", "service's sslrootcert"),
        (b"[hunter]\npassword hunter", "line 2 of ~/.pg_service.conf is not name=value"),
        (b"[hunter]\nservice=hunter", "inside a service"),
        (b"[hunter]\npassword=hunter\xff", "not UTF-8"),
    ],
)
def test_a_wrong_service(services, monkeypatch, content, message):
    services.write_bytes(content)
    for text, variable in (("service=hunter", ""), (None, "hunter")):
        monkeypatch.setenv("PGSERVICE", variable)
        with pytest.raises(ScannerError) as caught:
            parse_target(text)
        assert message in str(caught.value) and "hunter" not in str(caught.value)


@pytest.mark.parametrize("text", [URL, None])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PGCHANNELBINDING", "require"),
        ("PGGSSENCMODE", "require"),
        ("PGREQUIREAUTH", "scram-sha-256"),
        ("PGREQUIREPEER", "hunter"),
        ("PGSSLCERTMODE", "require"),
        ("PGSSLCRLDIR", "/hunter"),
        ("PGHOSTADDR", "127.0.0.1"),
        ("PGMINPROTOCOLVERSION", "3.2"),
        ("PGCONNECT_TIMEOUT", "hunter"),
        ("PGAPPNAME", "hunter\udcff"),
    ],
)
def test_a_variable_that_cannot_be_followed_is_refused(monkeypatch, text, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ScannerError, match=name) as caught:
        parse_target(text)
    assert "hunter" not in str(caught.value)
    monkeypatch.setenv(name, "")
    assert parse_target(text).dsn == text


def test_variables_that_only_prefer_or_are_overridden(monkeypatch):
    for name, value in {
        "PGCHANNELBINDING": "require",
        "PGGSSENCMODE": "prefer",
        "PGLOADBALANCEHOSTS": "random",
        "PGSSLCERTMODE": "allow",
        "PGSSLSNI": "1",
        "PGCONNECT_TIMEOUT": "9",
    }.items():
        monkeypatch.setenv(name, value)
    target = parse_target(f"{URL}?channel_binding=disable")
    assert (target.ignored, target.connect_timeout) == (("gssencmode", "PGLOADBALANCEHOSTS"), 9)


async def test_pgrequiressl_keeps_a_connection_from_going_without_tls(db, monkeypatch):
    monkeypatch.setenv("PGREQUIRESSL", "1")
    with pytest.raises(DatabaseUnreachable, match="SSL"):
        await session(db.url)
    monkeypatch.setenv("PGSSLMODE", "disable")
    assert await session(db.url) == (db.name, "scanner", None)


async def test_a_missing_url_is_pointed_out_whatever_variables_add(services, monkeypatch):
    monkeypatch.setenv("PGAPPNAME", "variable")
    with pytest.raises(DatabaseUnreachable, match="SCANNER_DATABASE_URL is not set"):
        await session(None)
