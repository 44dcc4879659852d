"""Finding and running the programs that `make tools` fetches."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.waiting import missing

ROOT = Path(__file__).parents[2]


def find(program):
    folders = [Path(sys.executable).parent, ROOT / ".venv/tools/bin", os.environ["PATH"]]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return found or missing(f"{program} (see `make tools`)")


def run(program, *arguments, **variables):
    return subprocess.run(
        [find(program), *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )


def passed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
