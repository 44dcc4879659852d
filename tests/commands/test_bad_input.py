"""Each mistake gives a short message that names its cause, and never a password."""

import socket

import pytest

from scanner.demo.server import free_port
from tests.support.forum import SOURCE

SECRET = "hunter2xyzzy"


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["status"], {"lock_timeout": "soon"}, "SCANNER_LOCK_TIMEOUT must be a duration"),
        (["once", "scan", "--page-size", "-1"], {}, "--page-size must be greater"),
        (["run"], {"pace": f"postgres://u:{SECRET}@h/d"}, "SCANNER_PACE must be 'auto' or"),
        (["once", "scan", "--now", "noon"], {}, "must be a timestamp"),
        (["status"], {"profile": "missing.toml"}, "found no profile at missing.toml"),
        (["status"], {"profile": f"postgres://u:{SECRET}@h/d"}, "found no profile"),
        (["status", f"postgres://u:{SECRET}@h/d"], {}, "unexpected extra argument"),
        (["run"], {"database_url": f"mysql://u:{SECRET}@127.0.0.1/d"}, "database URL is neither"),
        (["stats"], {}, "No such command"),
    ],
)
async def test_usage_and_settings(cli, arguments, settings, cause):
    done = await cli(*arguments, code=2, **settings)
    assert cause in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert len(done.stderr) < 400


async def test_unreachable_database(cli, server):
    closed = f"postgres://u:{SECRET}#@?/@127.0.0.1:{free_port()}/d"
    wrong_password = server.url().replace(server.password, SECRET)
    for url, cause in ((closed, "cannot reach"), (wrong_password, "password authentication")):
        done = await cli("status", code=3, database_url=url)
        assert cause in done.stderr
        assert SECRET not in done.stderr


@pytest.mark.parametrize("command", ["once scan", "status", "pause", "run"])
async def test_missing_install(forum, cli, command):
    cli.use(database_url=forum.db.url, profile=forum.profile(), http_port=0)
    assert "run `scanner install`" in (await cli(*command.split(), code=2)).stderr


@pytest.mark.parametrize("command", ["install", "run"])
async def test_profile_that_does_not_fit(forum, scanner, command):
    forum.profile(sources=[{**SOURCE, "table": "membres"}])
    done = await scanner(command, code=2, http_port=0)
    assert "forum.toml: sources.counts: the table membres does not exist" in done.stderr


async def test_port_in_use(scanner):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await scanner("run", code=2, http_port=taken.getsockname()[1])
    assert "SCANNER_HTTP_PORT" in done.stderr


async def test_a_misspelt_variable_is_pointed_out(scanner):
    assert "SCANNER_PAGE_SIZE" in (await scanner("status", pagesize=3)).stderr
