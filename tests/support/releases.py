"""The real commands of earlier releases, taken from this repository's history."""

import subprocess
from pathlib import Path
from subprocess import PIPE, STDOUT

from tests.support.waiting import missing, require

COMMITS = {6: "a6d4643", 10: "1a7fc9f"}  # by schema version


def released(cli, version):
    """A function that runs a command of the release with that schema, and gives its output."""
    command = [require("git"), "archive", COMMITS[version], "scanner", "sql"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        missing(f"the commit {COMMITS[version]}")
    folder = cli.folder / f"version-{version}"
    folder.mkdir()
    subprocess.run([require("tar"), "-x"], input=archive.stdout, cwd=folder, check=True)

    async def run(*arguments, code=0):
        environment = {"PYTHONPATH": str(folder)}
        process = await cli.spawn(arguments, {}, environment, stdout=PIPE, stderr=STDOUT)
        output, _ = await process.communicate()
        assert process.returncode == code, output.decode()
        return output.decode()

    return run
