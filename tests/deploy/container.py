"""What a container engine gives the image's command, made with util-linux.

That is PID 1, the image's user and variables, no capabilities, and a root with nowhere to write.
The files are this machine's Python and this checkout, and the network is the machine's.
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.deploy.programs import ROOT
from tests.support.waiting import missing, require

_STAGE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", _STAGE, re.MULTILINE))
ENTRYPOINT, CMD = json.loads(IMAGE["ENTRYPOINT"]), json.loads(IMAGE["CMD"])
HEALTHCHECK = json.loads(IMAGE["HEALTHCHECK"].partition(" CMD ")[2])
STOPSIGNAL = signal.Signals[IMAGE.get("STOPSIGNAL", "SIGTERM")]

# This runs in a mount namespace of its own, so the machine sees none of these mounts.
# Arguments: an empty folder, the folders to show in it, `--`, and the command.
_ENTER = """
root=$1; shift
umask 022
mount -t tmpfs -o mode=755 root "$root"
while [ "$1" != -- ]; do
    mkdir -p "$root$1"
    mount --bind -o ro "$1" "$root$1"
    shift
done
shift
mkdir "$root/proc" "$root/dev"
mount -t proc proc "$root/proc"
touch "$root/dev/null"
mount --bind /dev/null "$root/dev/null"
mount -o remount,ro "$root"
exec unshare --root="$root" --wd=/ "$@"
"""


class Container:
    def __init__(self, folder, volume, **variables):
        self._unshare = [require("unshare"), "--mount", "--pid", "--fork", "--kill-child"]
        if sys.platform != "linux" or subprocess.run([*self._unshare, "true"]).returncode:
            missing("root on Linux, to make namespaces")
        self._root = folder / "root"
        self._root.mkdir()
        system = [
            path for path in ("/usr", "/bin", "/lib", "/lib64", "/etc") if Path(path).exists()
        ]
        ours = [sys.base_prefix, sys.prefix, ROOT / "scanner", ROOT / "sql", volume]
        self._folders = [*system, *ours]
        image = dict(pair.split("=", 1) for pair in IMAGE["ENV"].split())
        path = os.pathsep.join([str(Path(sys.executable).parent), image["PATH"]])
        self._environment = {**image, "PATH": path, **variables}
        user, group = IMAGE["USER"].split(":")
        self._unprivileged = [
            *(require("setpriv"), f"--reuid={user}", f"--regid={group}", "--clear-groups"),
            *("--no-new-privs", "--inh-caps=-all", "--bounding-set=-all", "--pdeathsig=keep"),
        ]

    @contextmanager
    def run(self, arguments, log, **variables):
        """Like `docker run`. The process yielded is the parent of PID 1, and ends with its code."""
        # Tests that were started in the background would pass on an ignored SIGINT.
        enter = [
            "env",
            "--default-signal",
            "sh",
            "-ec",
            _ENTER,
            "sh",
            self._root,
            *self._folders,
            "--",
        ]
        command = [*self._unshare, *enter, *self._unprivileged, *ENTRYPOINT, *arguments]
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env={**self._environment, **variables}, **streams)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def exec(self, pid, *command):
        """Like `docker exec`, in the container of that process."""
        enter = [require("nsenter"), f"--target={pid}", "--mount", "--pid", "--root", "--wd"]
        return subprocess.run(
            [*enter, *self._unprivileged, *command],
            env=self._environment,
            capture_output=True,
            text=True,
        )
