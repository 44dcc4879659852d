"""A real PgBouncer on loopback, in front of a server that the tests started."""

import socket
import subprocess
from contextlib import asynccontextmanager

from scanner.demo.server import free_port
from tests.support.waiting import require, until

CONFIG = """
[databases]
{databases}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
{settings}
"""


@asynccontextmanager
async def pgbouncer(server, databases, settings):
    """Yields its port. `databases` and `settings` are lines of its configuration."""
    program, port = require("pgbouncer"), free_port()
    users = server.write(f"{port}.users", f'"postgres" "{server.password}"\n')
    text = CONFIG.format(databases=databases, port=port, users=users, settings=settings)
    config = server.write(f"{port}.ini", text)
    # Like PostgreSQL it refuses root, so it runs as the server's user.
    process = subprocess.Popen([program, config], user=config.stat().st_uid)

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        await until(listening)
        yield port
    finally:
        process.kill()
        process.wait()
