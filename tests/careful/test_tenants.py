"""Each tenant has a fuse of its own."""

from tests.careful.steps import CAREFUL
from tests.tenants.estate import Estate


async def test_one_tenants_surge_stops_only_that_tenant(db, cli):
    estate = Estate(db, cli)
    await estate.add("t_a", "t_b")
    await db.execute("insert into t_a.posts select generate_series(4, 40), 9")
    await estate.start(CAREFUL | {"settle": "200ms"})
    said = (await estate("sweep", code=1)).stdout
    assert "scanner resume --source posts --schema t_a" in said
    assert await estate.right("t_b") and (await estate.counts("t_a")).count(9) == 38
    await estate("resume", "--source", "posts", "--schema", "t_a")
    await estate("sweep")
    assert await estate.right("t_a")
