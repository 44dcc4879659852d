"""Debian's RabbitMQ, with its files in one folder and every port on loopback."""

import os
import subprocess
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

from scanner.demo.server import free_port
from tests.relay.broker import certificate, until_listening
from tests.support.waiting import missing, require

# The one on the PATH is a wrapper, which changes user and logs to /var.
_SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
PASSWORD = "Hunter2Sw0rdfish"


@asynccontextmanager
async def rabbitmq(folder):
    if not _SERVER.exists():
        missing("Debian's rabbitmq-server")
    folder.mkdir()
    ports = set()
    while len(ports) < 4:
        ports.add(free_port())
    port, tls_port, epmd_port, cluster_port = ports
    trusted, key = certificate(folder)
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n"
        f"ssl_options.certfile = {trusted}\nssl_options.keyfile = {key}\n"
        f"default_user = app\ndefault_pass = {PASSWORD}\n"
        "distribution.listener.interface = 127.0.0.1\n"
        f"distribution.listener.port_range.min = {cluster_port}\n"
        f"distribution.listener.port_range.max = {cluster_port}\n"
    )
    on_loopback = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(epmd_port),
        # Also for the short-lived nodes that it starts beside its own.
        "ERL_FLAGS": f"{on_loopback} +S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
        "RABBITMQ_ALLOW_INPUT": "1",  # so that the script becomes the server, and has no child
        "RABBITMQ_SERVER_START_ARGS": "-noinput",
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_DIST_PORT": str(cluster_port),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "none"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "none.config"),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
    }
    with ExitStack() as running:

        def run(*command):
            process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL)
            running.callback(process.wait)
            running.callback(process.kill)
            return process

        await until_listening(run(require("epmd")), epmd_port)
        server = run(_SERVER)
        await until_listening(server, port)
        await until_listening(server, tls_port)
        yield SimpleNamespace(
            url=f"amqp://app:{PASSWORD}@127.0.0.1:{port}//",
            tls_url=f"amqps://app:{PASSWORD}@127.0.0.1:{tls_port}//",
            certificate=str(trusted),
        )
