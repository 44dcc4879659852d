"""The tutorial, followed as it is written."""

import asyncio
import os
import re
import sys
from pathlib import Path

from tests.support.waiting import until

TUTORIAL = Path(__file__).parent.parent / "docs" / "tutorial.md"


async def test_the_tutorial(db, cli, tmp_path):
    profile, output = tmp_path / "albums.toml", ""
    path = f"{Path(sys.executable).parent}:{db.server.binaries}:{os.environ['PATH']}"
    settings = {"SCANNER_DATABASE_URL": db.url, "SCANNER_PROFILE": profile.name, "PATH": path}
    blocks = re.findall(r"^```(sh|toml|text)\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M)
    for kind, block in blocks:
        if kind == "text":
            assert block in output
        elif kind == "toml":
            old = r'^check = """.*?"""\n' if block.startswith("check") else r'^queue = "outbox"\n'
            profile.write_text(re.sub(old, block, profile.read_text(), flags=re.S | re.M))
        elif block == "scanner run\n":
            daemon = await cli.daemon(database_url=db.url, profile=profile)
            await until(lambda daemon=daemon: daemon.events("sweep finished"))
            assert await daemon.stop() == 0
        else:
            shell = await asyncio.create_subprocess_shell(
                block,
                cwd=tmp_path,
                env=os.environ | settings,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            output = (await shell.communicate())[0].decode()
            assert shell.returncode in (0, 1), output
    assert await db.column("select distinct photo_count from albums") == [5]
