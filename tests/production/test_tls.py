"""A server that takes only TLS and SCRAM, with a certificate for 127.0.0.1."""

import subprocess

import pytest

from scanner.db.sql import Sql
from scanner.errors import ScannerError
from tests.production.steps import connect
from tests.support.database import TestDatabase
from tests.support.forum import Forum
from tests.support.servers import Server
from tests.support.waiting import require

ENCRYPTED = Sql.of("select ssl from pg_stat_ssl where pid = pg_backend_pid()")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *options):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = f"-keyout {name}.key -out {name}.pem"
        arguments = [require("openssl"), *command.split(), *files.split(), *options]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

    issue("ca")
    issue("stranger")
    issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return folder


@pytest.fixture(scope="module")
def tls_server(certificates):
    with Server() as server:
        server.stop()
        server.write("data/server.crt", (certificates / "server.pem").read_text())
        server.write("data/server.key", (certificates / "server.key").read_text())
        server.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n")
        server.settings["ssl"] = "on"
        server.start()
        yield server


@pytest.fixture
def url(tls_server, certificates, monkeypatch):
    monkeypatch.chdir(certificates)
    monkeypatch.setenv("HOME", str(certificates))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "stranger.pem"))
    return tls_server.url()


async def encrypted(url):
    async with connect(url) as database, database.transaction() as tx:
        return await tx.value(ENCRYPTED)


async def test_the_daemon_works_with_verify_full(tls_server, url, certificates, cli, tmp_path):
    db = TestDatabase(tls_server, "postgres")
    await db.reconnect()
    try:
        forum = await Forum(db, tmp_path, None).create()
        await forum.add_members([1, 2], broken=[2])
        verified = f"{url}?sslmode=verify-full&sslrootcert={certificates}/ca.pem"
        await cli.use(database_url=verified, profile=forum.profile())("install")
        daemon = await cli.daemon()
        await forum.until_jobs([2])
        assert await daemon.stop() == 0
    finally:
        db.close()


@pytest.mark.parametrize("query", ["sslrootcert=system", "sslmode=verify-full&sslrootcert=system"])
async def test_the_system_roots_can_be_used(url, monkeypatch, query):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert await encrypted(f"{url}?{query}")
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with pytest.raises(ScannerError, match="file of trusted certificates was not found"):
        await encrypted(f"{url}?{query}")


async def test_libpq_variables_mean_the_same(tls_server, url, monkeypatch):
    variables = {"HOST": "127.0.0.1", "PORT": str(tls_server.port), "USER": "postgres"}
    variables |= {"PASSWORD": tls_server.password, "SSLROOTCERT": "system"}
    for name, value in variables.items():
        monkeypatch.setenv(f"PG{name}", value)
    with pytest.raises(ScannerError, match="certificate verify failed"):
        await encrypted(None)
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert await encrypted(None)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("sslmode=verify-full&sslrootcert=ca.pem&host=localhost", "not valid for 'localhost'"),
        ("sslmode=verify-full&sslrootcert=stranger.pem", "certificate verify failed"),
        ("sslmode=require&sslrootcert=stranger.pem", "certificate verify failed"),
        ("sslmode=verify-full&sslrootcert=absent.pem", "sslrootcert names a file that is missing"),
        ("sslmode=verify-full&sslrootcert=ca.key", "sslrootcert .* holds no PEM certificate"),
        ("sslmode=verify-full", "root certificate file .* does not exist"),
        ("sslrootcert=system", "certificate verify failed"),
        ("sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("sslmode=verify-full&sslrootcert=ca.pem&password=wrong", "password authentication failed"),
        ("sslmode=disable", "no encryption"),
    ],
)
async def test_a_refusal_says_why(tls_server, url, query, message):
    with pytest.raises(ScannerError, match=message) as refusal:
        await encrypted(f"{url}?{query}")
    assert tls_server.password not in str(refusal.value)
