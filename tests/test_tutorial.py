"""The tutorial, followed as it is written."""

import asyncio
import os
import re
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parent.parent / "docs/start/tutorial.md"


async def test_the_tutorial(db, cli, tmp_path):
    profile, output = tmp_path / "albums.toml", ""
    path = f"{Path(sys.executable).parent}:{db.server.binaries}:{os.environ['PATH']}"
    # Each block has a shell of its own, and hands its variables on through this file.
    script = "touch variables; . ./variables; set -a\n{}code=$?; export -p >variables; exit $code"
    blocks = re.findall(r"^```(sh|toml|text)\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M)
    for kind, block in blocks:
        if kind == "text":
            shown = block.replace("scratch", db.name).split("...")
            assert re.search("(?s)" + ".*".join(map(re.escape, shown)), output), output
        elif kind == "toml":
            line = rf'(?m)^{re.escape(block.split()[0])} = ("""[^"]*"""|.*)\n'
            text, replaced = re.subn(line, block, profile.read_text())
            assert replaced == 1
            profile.write_text(text)
            await asyncio.sleep(1)  # a reader is no faster, and `date` has whole seconds
        elif block == "scanner run\n":
            daemon = await cli.daemon(database_url=db.url, profile=profile)
            assert (await daemon.get("/"))[0] == 200
            assert await daemon.stop() == 0
        else:
            shell = await asyncio.create_subprocess_shell(
                script.format(block),
                cwd=tmp_path,
                env=os.environ | {"SCANNER_DATABASE_URL": db.url, "PATH": path},
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            output = (await shell.communicate())[0].decode()
            assert shell.returncode in (0, 1), output
    assert await db.column("select distinct photo_count - id % 5 from albums") == [3]
