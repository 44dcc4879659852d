"""A rule that is swept on the replica."""

from tests.declared.test_rules import BALANCED, INDEXED


async def test_what_the_replica_finds_is_confirmed_on_the_primary(pair):
    await pair.open(INDEXED, rules=[BALANCED])
    await pair.catch_up()
    assert "for 2 owners" in (await pair("sweep", code=1)).stdout
    await pair.db.execute("delete from lines where doc in (7, 40)")
    await pair("sweep")
    assert [source["standing"] for source in (await pair.status())["sources"]] == ["right"]
