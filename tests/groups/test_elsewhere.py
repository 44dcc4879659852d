"""Groups in the manual, and in tenants."""

import re
import shlex
from pathlib import Path

from tests.groups.steps import PLACES, gap, playlists

PAGE = Path(__file__).parents[2] / "docs/how-to/groups.md"


async def test_the_how_to(shop):
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.S | re.M))
    await shop.db.execute(blocks["sql"])
    shop.path.write_text(blocks["toml"])
    for command, shown in re.findall(r"^\$ scanner (.*)\n([^$]*)", blocks["console"], re.M):
        assert shown in (await shop(*shlex.split(command), code=None)).stdout
    assert await shop.db.column("select position from photos order by id") == [3, 1, 2, 1]


async def test_each_tenant_has_its_own_groups(shop):
    tenants = "".join(
        f"create schema {name}; set search_path = {name}; {playlists(2, 4)} {gap(f'list_id = {n}')}"
        for n, name in ((1, "shop_a"), (2, "shop_b"))
    )
    await shop.open(f"{tenants} reset search_path", PLACES, schemas="shop_*")
    found = {(line["schema"], line["owner"]) for line in await shop.findings()}
    assert found == {("shop_a", "1"), ("shop_b", "2")}
    await shop("sweep")
    assert await shop.findings() == []
