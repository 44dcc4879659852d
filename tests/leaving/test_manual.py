"""docs/how-to/leaving.md, followed as it is written."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/how-to/leaving.md"
TABLES = """
create table albums (id bigint primary key, photo_count integer);
create table photos (id bigint primary key, album_id bigint)
"""


async def test_the_manual(shop, db):
    await db.execute(TABLES)
    output = ""
    for kind, block in re.findall(
        r"^```(sh|toml|text)\n(.*?)^```", MANUAL.read_text(), re.S | re.M
    ):
        if kind == "toml":
            first = not shop.path.exists()
            shop.path.write_text(block)
            if first:
                await shop("install")
        elif kind == "sh":
            for line in block.splitlines():
                done = await shop(*line.split()[1:], code=None)
                assert done.code == 0 or "add --yes" in done.stderr, done
                output = done.stdout + done.stderr
        else:
            shown = (re.escape(part.strip()) for part in block.split("..."))
            assert re.search("(?s)" + ".*".join(shown), output), output
