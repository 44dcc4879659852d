"""Builds the image with buildah and operates it. Only `make image-test` collects this file."""

import ast
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest

from scanner.demo.application import Application
from scanner.demo.server import Server, free_port
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(900)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def pip_arguments(folder):
    """Lend this machine's pip settings to the build, as secrets and read-only mounts."""
    lines = output(sys.executable, "-m", "pip", "config", "list").splitlines()
    pairs = [line.split("=", 1) for line in sorted(lines, key=lambda x: x.startswith(":env:"))]
    found = {name.rpartition(".")[2]: ast.literal_eval(value) for name, value in pairs}
    wanted = ("index-url", "extra-index-url", "find-links", "trusted-host", "proxy")
    settings = {name: " ".join(found[name].split()) for name in wanted if name in found}
    arguments = []
    for place in map(urlsplit, " ".join(settings.values()).split()):
        if not place.netloc and place.path.startswith("/") and Path(place.path).is_dir():
            # An index in a folder links to files beside it.
            local = Path(place.path.rstrip("/").removesuffix("/simple"))
            arguments.append(f"--volume={local}:{local}:ro")
    if "cert" in found:
        settings["cert"] = "/run/secrets/pip-ca"
        arguments.append(f"--secret=id=pip-ca,src={found['cert']}")
    conf = folder / "pip.conf"
    conf.write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
    return [*arguments, f"--secret=id=pip-conf,src={conf}"]


@pytest.fixture
def buildah(tmp_path):
    """The command, with a store of its own that holds the image `scanner`."""
    store = (f"--root={tmp_path}/store", f"--runroot={tmp_path}/run")
    command = ("buildah", "--storage-driver=vfs", *store)
    try:
        base = output(*command, "from", "scratch")
        output(*command, "add", "--quiet", base, os.environ["IMAGE_BASE"], "/")
        output(*command, "commit", "--quiet", "--rm", base, "base")
        # The OCI format has no place for a health check.
        build = ("bud", "--isolation=chroot", "--pull-never", "--format=docker", "--tag=scanner")
        arguments = ("--build-arg=BASE=localhost/base", *pip_arguments(tmp_path), ROOT)
        subprocess.run([*command, *build, *arguments], check=True)
        yield command
    finally:
        output(*command, "rm", "--all")
        output(*command, "rmi", "--all", "--force")


def innermost(pid):
    """Without a PID namespace, the container's process is a descendant of buildah's."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return innermost(int(children[0])) if children else pid


async def test_the_image_repairs_and_obeys_signals(buildah, tmp_path):
    config = json.loads(output(*buildah, "inspect", "--type=image", "scanner"))["Docker"]["config"]
    container = output(*buildah, "from", "--pull-never", "scanner")
    files = Path(output(*buildah, "mount", container))
    assert config["Entrypoint"] == ["scanner"]
    assert "SCANNER_HTTP_HOST=0.0.0.0" in config["Env"]
    assert not (files / "etc/pip.conf").exists()
    assert not (files / "run/secrets/pip-ca").exists()

    with Server() as server:
        db = await asyncpg.connect(server.url())
        application = Application(db)
        await application.create()
        await db.execute((ROOT / "deploy/postgres/seed.sql").read_text())
        (empty := tmp_path / "empty").mkdir()
        run = (
            *(*buildah, "run", "--isolation=chroot"),
            # buildah has no read-only root, so close the folders that anyone may write to.
            *(f"--volume={empty}:{path}:ro" for path in ("/tmp", "/var/tmp", "/run/lock")),
            f"--env=SCANNER_DATABASE_URL={server.url()}",
            "--env=SCANNER_HTTP_HOST=127.0.0.1",
            f"--env=SCANNER_HTTP_PORT={free_port()}",
            *(container, "--"),
        )
        scanner = (*run, *config["Entrypoint"])

        def healthy():
            check = config["Healthcheck"]["Test"][1:]
            return subprocess.run([*run, *check], capture_output=True).returncode == 0

        def paused():
            return "paused" in json.loads(output(*scanner, "once", "scan"))

        output(*scanner, "install")
        assert not healthy()
        daemon = subprocess.Popen([*scanner, *config["Cmd"]], stdin=subprocess.DEVNULL)
        try:
            await until(healthy)
            pid = innermost(daemon.pid)
            assert "\nUid:\t10001\t10001" in Path(f"/proc/{pid}/status").read_text()
            await until(lambda: db.fetchval("select count(*) from scanner.requests"))
            os.kill(pid, signal.SIGUSR1)
            await until(paused)
            os.kill(pid, signal.SIGUSR2)
            await until(lambda: not paused())
            os.kill(pid, signal.SIGTERM)
            assert daemon.wait(60) == 0
        finally:
            if daemon.poll() is None:
                os.kill(innermost(daemon.pid), signal.SIGKILL)
                daemon.wait()
            await db.close()
    assert output("find", files, "-uid", "10001") == ""
